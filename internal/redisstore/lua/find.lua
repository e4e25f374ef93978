-- Looks ids up in the index of some shards, with one command a shard for all the ids.
-- keys:   the index, the records and the claims of each of those shards
-- item:   id, a ref that needs no index and the place of its shard among those (0 for none)
-- answer: {DONE, then for each ref: it, its record, and EXISTS or CLAIMED}. Once the reply is large,
--         a record is ''. A shard in which the id is crowded gives '', '' and its place instead.
-- uses:   record, ids

local records_left, bytes_left = MAX_ITEMS, 2 ^ 20
local ids, own_refs, own_items = {}, {}, {}
for at = 2, #ARGV, 3 do
  local item, place = #ids + 1, tonumber(ARGV[at + 2])
  ids[item], reply[item + 1] = ARGV[at], { DONE }
  own_refs[place], own_items[place] = push(own_refs[place] or {}, ARGV[at + 1]), push(own_items[place] or {}, item)
end

local function add(item, ref, record, number)
  local found = reply[item + 1]
  local n = #found
  found[n + 1], found[n + 2], found[n + 3] = ref, record, number
end

local function add_record(item, ref, record)
  if not record then return end
  records_left, bytes_left = records_left - 1, bytes_left - #record
  add(item, ref, record, is_claimed(ref, record) and CLAIMED or EXISTS)
end

-- add_indexed adds what a shard has indexed to the refs that are to be read, and their items.
local function add_indexed(place, refs, items)
  for item, suffixes in ipairs(call('HMGET', IDS, unpack(ids))) do
    if suffixes == CROWDED then
      add(item, '', '', place)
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

local shards, indexes = (#KEYS - 18) / 3, {}
for place = 1, shards do indexes[place] = KEYS[16 + 3 * place] end
local any_indexed = call('EXISTS', unpack(indexes)) > 0

for place = 1, shards do
  IDS, RECORDS, CLAIMS = item_keys(place, 3)
  claimed = nil
  local refs, items = own_refs[place] or {}, own_items[place] or {}
  if any_indexed then add_indexed(place, refs, items) end
  for i, record in ipairs(call_with('HMGET', RECORDS, refs)) do add_record(items[i], refs[i], record) end
end
return reply
