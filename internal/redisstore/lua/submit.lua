-- Accepts each message whose id is free on its topic.
-- It takes sections.
-- settings: how long receipts last, in ms; whether there is room for new messages (1 or 0)
-- item:     as schedule takes it, and what it may pass: '' for nothing, or else whether it may pass a
--           remembered cancel (1 or 0) and then the nonce of the receipt whose place it may take
-- answer:   DONE | CHANGED (an earlier item has the id: ask again) | CANCELLED_AHEAD | REFUSED (no room)
--           | {EXISTS or CLAIMED, the stored record}
-- A replay finds its own records, which the caller knows by their nonce.
-- uses:     record, ids, remembered, enqueue

local ITEM = 6
local receipts_since, has_room = now - tonumber(ARGV[2]), ARGV[3] == '1'

-- any_exists looks at one key of every section, with one call. Mostly it spares each item a lookup.
local function any_exists(place)
  local keys = {}
  for at = 1 + place, #KEYS, tonumber(ARGV[1]) do keys[#keys + 1] = KEYS[at] end
  return call('EXISTS', unpack(keys)) > 0
end
local any_indexed, remembers = any_exists(8), any_exists(10)

local function gives_way(record, passes)
  return readable(record) and is_receipt(record) and (moved_at(record) <= receipts_since or sub(record, 29, 38) == sub(passes, 2))
end

-- judge returns the answer to the item at a place in ARGV, given what its topic has under its id.
local function judge(at, ref, stored)
  local passes = ARGV[at + 5]
  local record = stored and not gives_way(stored, passes) and stored
  if seen[ref] then return CHANGED end
  local is_open = not record or readable(record) and state_of(record) == STATE_CANCELLED
  if remembers and is_open and sub(passes, 1, 1) ~= '1' and cancelled_ahead(id_of(ref)) then return CANCELLED_AHEAD end
  if record then return { is_claimed(ref, record) and CLAIMED or EXISTS, record } end
  return has_room and DONE or REFUSED
end

local refs, items, overwritten = {}, {}, {}
for first, last in sections(4) do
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
      if stored then push(overwritten, ref, stored) end
    end
    answer(result)
  end
  if overwritten[1] then
    call('HINCRBY', META, 'seq', '0') -- A write that can add data comes first, so that a full Redis refuses the script whole.
    for at = 1, #overwritten, 2 do unindex_ref(overwritten[at], overwritten[at + 1]) end
    overwritten = {}
  end
  schedule(items, accepted)
end
return reply
