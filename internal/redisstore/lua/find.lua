-- Finds the records that have some ids, in one shard or in all, with one command a shard for all the ids.
-- keys:     IDS, RECORDS and CLAIMS of each shard. The shards are numbered from 1, in this order.
-- item:     id, a ref to read whether or not the index has it, the number of that ref's shard (0 for none)
-- answer:   {DONE, then three values for each find}:
--             ref, record, EXISTS or CLAIMED
--             ref, '', EXISTS                  once the reply is large: the caller reads the record separately
--             '', '', a shard's number         the id has overflowed there: see find_overflow.lua
-- uses:     record, ids

local records_left, bytes_left = MAX_ITEMS, 2 ^ 20
local ids, plain_refs, plain_items = {}, {}, {}
for at = 2, #ARGV, 3 do
  local item, shard = #ids + 1, tonumber(ARGV[at + 2])
  ids[item], reply[item + 1] = ARGV[at], { DONE }
  plain_refs[shard], plain_items[shard] = push(plain_refs[shard] or {}, ARGV[at + 1]), push(plain_items[shard] or {}, item)
end

local function add(item, ref, record, code_or_shard)
  local found = reply[item + 1]
  local n = #found
  found[n + 1], found[n + 2], found[n + 3] = ref, record, code_or_shard
end

local function add_record(item, ref, record)
  if not record then return end
  records_left, bytes_left = records_left - 1, bytes_left - #record
  add(item, ref, record, is_claimed(ref, record) and CLAIMED or EXISTS)
end

-- add_indexed appends the refs that a shard's index has for the ids to refs, and their items to items.
local function add_indexed(shard, refs, items)
  for item, suffixes in ipairs(call('HMGET', IDS, unpack(ids))) do
    if suffixes == OVERFLOWED then
      add(item, '', '', shard)
    elseif suffixes then
      for suffix in string.gmatch(suffixes, '[^\n]+') do
        if #refs < records_left and bytes_left > 0 then
          refs[#refs + 1], items[#items + 1] = ids[item] .. suffix, item
        else
          add(item, ids[item] .. suffix, '', EXISTS)
        end
      end
    end
  end
end

-- The shards' keys follow the 18 that core.lua takes.
local shards, indexes = (#KEYS - 18) / 3, {}
for shard = 1, shards do indexes[shard] = KEYS[18 + 3 * shard - 2] end
local any_indexed = call('EXISTS', unpack(indexes)) > 0

for shard = 1, shards do
  IDS, RECORDS, CLAIMS = item_keys(shard, 3)
  claimed = nil -- is_claimed has cached the previous shard's claims
  local refs, items = plain_refs[shard] or {}, plain_items[shard] or {}
  if any_indexed then add_indexed(shard, refs, items) end
  for i, record in ipairs(call_with('HMGET', RECORDS, refs)) do add_record(items[i], refs[i], record) end
end
return reply
