-- Reads a page of the index of an id that has overflowed (see lib/ids.lua): a few refs of each topic.
-- A topic gives its first two live refs, of which one without an order key is the first, and its newest receipt.
-- item:     id, the only topic to look at ('' for all), the topic to start after
-- answer:   {DONE, the last topic that it looked at or '' if none follows, then topic and ref for each}

local MAX_TOPICS = 128
local id, only, after = unpack(ARGV, 2, 4)
local found = { DONE, '' }

local function add_topic(name)
  local start = id .. '\0' .. name .. '\0'
  for _, entry in ipairs(call('ZRANGEBYLEX', OVERFLOW, '[' .. start .. 'L', '(' .. start .. 'M', 'LIMIT', '0', '2')) do
    push(found, name, id .. sub(entry, #start + 2))
  end
  local newest = call('ZRANGEBYLEX', OVERFLOW, '[' .. start .. 'R', '(' .. start .. 'S', 'LIMIT', '0', '1')[1]
  if newest then push(found, name, id .. sub(newest, #start + 8)) end
end

local function next_topic(name)
  local entry = call('ZRANGEBYLEX', OVERFLOW, '[' .. id .. '\0' .. name .. '\1', '(' .. id .. '\1', 'LIMIT', '0', '1')[1]
  return entry and sub(entry, #id + 2, string.find(entry, '\0', #id + 2, true) - 1)
end

if only ~= '' then
  add_topic(only)
else
  for _ = 1, MAX_TOPICS do
    after = next_topic(after)
    if not after then break end
    add_topic(after)
  end
  found[2] = after or ''
end
return answer(found)
