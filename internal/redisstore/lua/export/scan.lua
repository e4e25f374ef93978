-- Reads a page of the shard's records or of its remembered cancels, or says which data the shard has.
-- item:     'records' or 'remembered', and a cursor ('0' at the start and the end); or only 'identity'
-- answer:   {DONE, the server's run id, and then
--             for records      the next cursor, and each one's ref, record and whether it is claimed (1 or 0)
--             for remembered   the next cursor, and each one's member and end
--             for identity     the id of the shard's data, or '' if no node has leased it}
-- uses:     record

-- A cursor means something only to the process that gave it: another orders its hashes by another seed.
local page = { DONE, string.match(call('INFO'), 'run_id:(%x+)') or '' }

if ARGV[2] == 'identity' then
  page[3] = call('HGET', META, 'born') or ''
elseif ARGV[2] == 'records' then
  local scan = call('HSCAN', RECORDS, ARGV[3], 'COUNT', MAX_ITEMS)
  page[3] = scan[1]
  for at = 1, #scan[2], 2 do
    local ref, record = scan[2][at], scan[2][at + 1]
    push(page, ref, record)
    page[#page + 1] = is_claimed(ref, record) and 1 or 0
  end
else
  local scan = call('ZSCAN', REMEMBERED, ARGV[3], 'COUNT', MAX_ITEMS)
  page[3] = scan[1]
  for at = 1, #scan[2], 2 do push(page, scan[2][at], to_score(scan[2][at + 1])) end
end
return answer(page)
