-- Accepts each message whose id is new.
-- settings: how long receipts last, in ms; whether there is room for new messages (1 or 0)
-- item:     ref, record, when, ttl, body (see schedule)
-- answer:   DONE | CHANGED (an earlier item has the id: ask again) | CANCELLED_AHEAD | REFUSED (no room)
--           | {EXISTS or CLAIMED, the stored record}
-- A replay finds its own records, which the caller knows by their nonce.

local receipts_since, has_room = now - tonumber(ARGV[2]), ARGV[3] == '1'

local refs = {}
for at = 4, #ARGV, 5 do refs[#refs + 1] = ARGV[at] end
local stored = call_with('HMGET', RECORDS, refs)

local remembers = call('EXISTS', REMEMBERED) == 1
local function cancelled_ahead(ref)
  if not remembers then return false end
  local until_ms = call('ZSCORE', REMEMBERED, id_of(ref))
  return until_ms and to_score(until_ms) > now
end

local items = {}
for i, ref in ipairs(refs) do
  local record, at = stored[i], 5 * i - 1
  if readable(record) and is_receipt(record) and moved_at(record) <= receipts_since then record = false end
  if seen[ref] then
    answer(CHANGED)
  elseif (not record or (readable(record) and state_of(record) == STATE_CANCELLED)) and cancelled_ahead(ref) then
    answer(CANCELLED_AHEAD)
  elseif record then
    answer({ is_claimed(ref, record) and CLAIMED or EXISTS, record })
  elseif not has_room then
    answer(REFUSED)
  else
    seen[ref] = true
    items[#items + 1] = { ref, ARGV[at + 1], ARGV[at + 2], ARGV[at + 3], ARGV[at + 4] }
    answer(DONE)
  end
end
schedule(items, true)
return reply
