-- Deletes some of the receipts and remembered cancels that have had their time.
-- settings: how long receipts last, in ms
-- keys:     the shard's own remembered cancels
-- answer:   DONE | EXISTS (there may be more)
-- uses:     record, ids

local receipts_since = now - tonumber(ARGV[2])

local function sweep(members)
  local refs, stale = {}, {}
  for i, member in ipairs(members) do refs[i] = ref_of(member) end
  for i, record in ipairs(call_with('HMGET', RECORDS, refs)) do
    local ref = refs[i]
    -- The id may have been used again since.
    local is_ours = readable(record) and is_receipt(record) and member_of(ref, record) == members[i]
    -- Junk would block its id for ever. If a live message had the id, it becomes a dead letter all the same.
    local is_junk = record and not readable(record) and not is_newer(record)
    if is_ours or is_junk or not record then
      stale[#stale + 1] = ref
      unindex_ref(ref, record)
    end
  end
  call_with('HDEL', RECORDS, stale)
end

local members = {}
while #members < MAX_ITEMS do
  local entry = call('LINDEX', RECEIPTS, 0)
  if not entry or u48_at(entry, 1) > receipts_since then break end
  call('LPOP', RECEIPTS)
  for _, member in ipairs(unpack_members(entry, 7)) do members[#members + 1] = member end
end
sweep(members)

REMEMBERED = item_keys(1, 1)
local forgotten = call('ZRANGEBYSCORE', REMEMBERED, '-inf', now, 'LIMIT', 0, MAX_ITEMS)
call_with('ZREM', REMEMBERED, forgotten)
call('ZREMRANGEBYSCORE', REMEMBERED, int(NEVER), int(NEVER + now))

return answer((#members >= MAX_ITEMS or #forgotten == MAX_ITEMS) and EXISTS or DONE)
