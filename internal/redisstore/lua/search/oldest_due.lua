-- Finds the earliest due time of each topic's waiting messages. Held ones are
-- sorted by key queue, not by time, so only the first queues are looked at.
-- settings: how many queues
-- item:     a topic
-- keys:     its due and held sets
-- answer:   {DONE, the time or NEVER}

local max_queues = tonumber(ARGV[2])

local function oldest(due, held)
  local first = call('ZRANGEBYSCORE', due, '-inf', int(now), 'WITHSCORES', 'LIMIT', '0', '1')
  local time, from = first[2] and to_score(first[2]) or NEVER, '-'
  for _ = 1, max_queues do
    local entry = call('ZRANGEBYLEX', held, from, '+', 'LIMIT', '0', '1')[1]
    if not entry then break end
    -- The queue of a message without a key is the byte 1 and a number, which may hold a zero.
    local name_end = byte(entry) == 1 and 8 or string.find(entry, '\0', 1, true)
    time, from = math.min(time, u48_at(entry, name_end + 1)), '[' .. sub(entry, 1, name_end - 1) .. '\1'
  end
  return time
end

for item = 1, #ARGV - 2 do answer({ DONE, oldest(item_keys(item, 2)) }) end
return reply
