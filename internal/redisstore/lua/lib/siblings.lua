-- Finds an id's siblings: its records under the order keys of queues, such as "@broker-a:3", in any
-- shard. Only a Redis on which one script may read every shard can do so. queued.go says why.
-- uses:     record, ids

-- find_indexed returns, for each of the ids that any shard's index has, a list of those shards and
-- their entries in turn. The last keys are IDS, RECORDS and OVERFLOW of each shard, and a shard is
-- given as the place of its first.
local function find_indexed(ids, shards)
  local indexed = {}
  for shard = #KEYS - 3 * shards + 1, #KEYS, 3 do
    -- With few queues, most shards have no index. It is quicker to see that than to get a reply for each id.
    if #ids < 4 or call('EXISTS', KEYS[shard]) == 1 then
      for i, suffixes in ipairs(call('HMGET', KEYS[shard], unpack(ids))) do
        if suffixes then indexed[ids[i]] = push(indexed[ids[i]] or {}, shard, suffixes) end
      end
    end
  end
  return indexed
end

-- overflowed_suffixes returns the first live entries whose key may be a queue's, and the newest receipts, as IDS would list them.
local function overflowed_suffixes(overflow, id)
  local start, suffixes = id .. '\0' .. topic .. '\0', {}
  for _, range in ipairs({ { 'L\0@', 'L\0A', 2 }, { 'R', 'S', 8 } }) do
    for _, entry in ipairs(call('ZRANGEBYLEX', overflow, '[' .. start .. range[1], '(' .. start .. range[2], 'LIMIT', '0', int(MAX_SUFFIXES))) do
      suffixes[#suffixes + 1] = sub(entry, #start + range[3])
    end
  end
  return table.concat(suffixes, '\n')
end

-- sibling_key returns the order key of a sibling on the script's topic whose record counts, if
-- there is one. places is what find_indexed has for the id.
local function sibling_key(id, places, counts)
  for at = 1, #places, 2 do
    local shard, suffixes = places[at], places[at + 1]
    if suffixes == OVERFLOWED then suffixes = overflowed_suffixes(KEYS[shard + 2], id) end
    for suffix in string.gmatch(suffixes, '[^\n]+') do
      local key = sub(suffix, 2, (string.find(suffix, '\0', 2, true) or 0) - 1)
      local record = string.find(key, '^@.+:%d+$') and call('HGET', KEYS[shard + 1], id .. suffix)
      if readable(record) and topic_of(record) == topic and counts(record) then return key end
    end
  end
end
