-- Moves some entries of format 1's two indexes into the index by id. Each leaves the old one
-- as it enters the new, so any node can go on from anywhere, and Redis needs no room for a copy.
-- keys:     KEYED, the live refs with an order key; NEWEST, each id's newest receipt with one
-- item:     where to go on in each of the two
-- answer:   {DONE or EXISTS (there is more), where to go on in each}
-- uses:     ids

local KEYED, NEWEST = item_keys(1, 2)

local refs = call('ZRANGEBYLEX', KEYED, '[' .. ARGV[2], '+', 'LIMIT', '0', int(MAX_ITEMS))
local from, cursor = refs[MAX_ITEMS] or '', ARGV[3]
call_with('ZREM', KEYED, refs) -- a removal first, for a full Redis
if #refs == 0 and call('EXISTS', NEWEST) == 1 then
  local scan, ids = call('HSCAN', NEWEST, cursor, 'COUNT', MAX_ITEMS), {}
  cursor = scan[1]
  for i = 1, math.min(#scan[2] / 2, 2 * MAX_ITEMS) do ids[i], refs[i] = scan[2][2 * i - 1], scan[2][2 * i] end
  call_with('HDEL', NEWEST, ids)
end

for _, ref in ipairs(refs) do
  if call('HEXISTS', RECORDS, ref) == 1 then index_ref(ref) end
end
return answer({ call('EXISTS', KEYED, NEWEST) > 0 and EXISTS or DONE, from, cursor })
