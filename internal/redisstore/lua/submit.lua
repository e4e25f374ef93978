-- Stores each message whose id and order key are free on its topic. It takes sections.
-- A replay finds its own records, which the caller knows by their nonce.
-- settings: how long receipts last, in ms; whether the topic's quota allows new messages (1 or 0); how
--           many shards to search for siblings, which is 0 unless the messages are ordered by their queue
-- item:     the five arguments of enqueue, and its overrides: '' for none, or else whether it may pass a
--           remembered cancel (1 or 0) and then which receipts it may follow: the one with a nonce,
--           or all that had ended by a time, in 6 bytes
-- keys:     those that siblings.lua needs
-- answer:   DONE | CHANGED (an earlier item has the id: ask again) | CANCELLED_AHEAD (a cancel is remembered)
--           | REFUSED (past the quota) | {EXISTS or CLAIMED, the stored record} | {ELSEWHERE, a sibling's order key}
-- uses:     record, ids, siblings, remembered, enqueue

local ITEM = 6
local receipts_since, has_quota, shards = now - tonumber(ARGV[2]), ARGV[3] == '1', tonumber(ARGV[4])

-- any_exists looks at one key of every section, with one call. Mostly it spares each item a lookup.
local function any_exists(place)
  local keys = {}
  for at = 1 + place, #KEYS - 3 * shards, tonumber(ARGV[1]) do keys[#keys + 1] = KEYS[at] end
  return call('EXISTS', unpack(keys)) > 0
end
local any_indexed, remembers = any_exists(8), any_exists(10) -- IDS and REMEMBERED

-- gives_way reports whether a stored record is a receipt that is past its time, or that the item may follow.
local function gives_way(record, overrides)
  if not readable(record) or not is_receipt(record) then return false end
  local ended_by = #overrides == 7 and math.max(u48_at(overrides, 2), receipts_since) or receipts_since
  return moved_at(record) <= ended_by or sub(record, 29, 38) == sub(overrides, 2)
end

-- indexed is where each id may have siblings as the run starts, or nil if none are sought.
-- accepted_ids has the topics and ids that the run has added since.
local indexed, accepted_ids
if shards > 0 then
  local ids = {}
  for first, last in sections(5) do
    for at = first, last, ITEM do ids[#ids + 1] = id_of(ARGV[at]) end
  end
  indexed, accepted_ids = find_indexed(ids, shards), {}
end

-- judge_siblings returns an answer if the item's id is taken under another queue's key.
local function judge_siblings(id, overrides)
  if accepted_ids[topic .. '\0' .. id] then return CHANGED end
  local key = indexed[id] and sibling_key(id, indexed[id], function(record) return not gives_way(record, overrides) end)
  return key and { ELSEWHERE, key }
end

-- judge returns the answer to the item at a place in ARGV, given what its topic has under its id.
local function judge(at, ref, stored)
  local overrides = ARGV[at + 5]
  local record = stored and not gives_way(stored, overrides) and stored
  if seen[ref] then return CHANGED end
  local taken = indexed and not record and judge_siblings(id_of(ref), overrides)
  if taken then return taken end
  local is_open = not record or readable(record) and state_of(record) == STATE_CANCELLED
  if remembers and is_open and sub(overrides, 1, 1) ~= '1' and cancelled_ahead(id_of(ref)) then return CANCELLED_AHEAD end
  if record then return { is_claimed(ref, record) and CLAIMED or EXISTS, record } end
  return has_quota and DONE or REFUSED
end

local refs, items, overwritten = {}, {}, {}
for first, last in sections(5) do
  local count, accepted = (last - first + 1) / ITEM, 0
  for i = 1, count do
    refs[i] = ARGV[first + ITEM * (i - 1)]
    if any_indexed then refs[count + i] = qualified(refs[i]) end
  end
  local records = call('HMGET', RECORDS, unpack(refs, 1, any_indexed and 2 * count or count))
  for i = 1, count do
    local at, ref, stored = first + ITEM * (i - 1), refs[i], records[i] or records[count + i]
    if stored then ref, stored = choose(ref, records[i], records[count + i]) end
    local result = judge(at, ref, stored)
    if result == DONE then
      accepted = accepted + 1
      seen[ref], items[accepted], ARGV[at] = true, at, ref
      if indexed then accepted_ids[topic .. '\0' .. id_of(ref)] = true end
      if stored then push(overwritten, ref, stored) end
    end
    answer(result)
  end
  if overwritten[1] then
    call('HINCRBY', META, 'seq', '0') -- A write that can add data comes first, so that a full Redis refuses the script whole.
    for at = 1, #overwritten, 2 do unindex_ref(overwritten[at], overwritten[at + 1]) end
    overwritten = {}
  end
  enqueue(items, accepted)
end
return reply
