-- Reads a range of each of some sorted sets, and gives the positions in it that may pass a filter.
-- A position is an entry of a held set, or else a due time and a member.
-- settings: whether this is Kvrocks (1 or 0), and those of lib/filter.lua
-- item:     which set (due, dead or held), the position to start from ('' for the first), most entries,
--           most bytes of their records
-- keys:     the set
-- answer:   {DONE, the last position that it looked at or '' if the set ends there, position...}.
--           The first may be the starting position, or come just before it.
-- uses:     record, filter

local on_kvrocks, first_item = ARGV[2] == '1', read_filter(3)

-- range returns members from a score on, less the first few. Redis finds a rank
-- at once but steps over an offset, and Kvrocks steps to a rank from the set's start.
local function range(key, score, skip, limit)
  if on_kvrocks then return call('ZRANGEBYSCORE', key, int(score), '+inf', 'LIMIT', int(skip), int(limit)) end
  local rank = call('ZCOUNT', key, '-inf', int(score - 1)) + skip
  return call('ZRANGE', key, int(rank), int(rank + limit - 1))
end

-- by_time returns the members from a position on. It finds that by binary search,
-- since a million members can share a score.
local function by_time(key, from, limit)
  if from == '' then return range(key, 0, 0, limit) end
  local due, seq = u48_at(from, 1), u48_at(from, 7)
  local low, high = 0, call('ZCOUNT', key, int(due), int(due))
  while low < high do
    local middle = floor((low + high) / 2)
    if u48_at(range(key, due, middle, 1)[1], 1) < seq then low = middle + 1 else high = middle end
  end
  return range(key, due, low, limit)
end

-- held_member is HeldMember of record/ref.go.
local function held_member(entry)
  return sub(entry, (byte(entry) == 1 and 8 or find(entry, '\0', 1, true)) + 7)
end

local function read(key, set, from, limit, max_bytes)
  local entries, members
  if set == 'held' then
    entries, members = call('ZRANGEBYLEX', key, from == '' and '-' or '[' .. from, '+', 'LIMIT', '0', int(limit)), {}
    for i, entry in ipairs(entries) do members[i] = held_member(entry) end
  else
    entries = by_time(key, from, limit)
    members = entries
  end
  if #entries == 0 then return { DONE, '' } end

  local passes = filter_members(members, max_bytes)
  local found = { entries[#passes] }
  for i = 1, #passes do
    if passes[i] then found[#found + 1] = entries[i] end
  end
  -- Scores are slow to print, so only these get theirs.
  if set ~= 'held' then
    for i, score in ipairs(call_with('ZMSCORE', key, found)) do found[i] = u48(to_score(score)) .. found[i] end
  end
  if #passes == #entries and #entries < limit then found[1] = '' end
  return { DONE, unpack(found) }
end

for item = 1, (#ARGV - first_item + 1) / 4 do
  local at = first_item + 4 * (item - 1)
  answer(read(item_keys(item, 1), ARGV[at], ARGV[at + 1], tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3])))
end
return reply
