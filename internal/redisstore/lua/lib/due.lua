-- Reads the front of a topic's sorted sets, and wakes the shard's poller.

local function first_score(key)
  local first = call('ZRANGE', key, '0', '0', 'WITHSCORES')
  return first[2] and to_score(first[2]) or NEVER
end

-- next_times returns when the topic next has an untried message to claim, and when a retry. See
-- queue_score in key_queue.lua.
local function next_times()
  local untried, queue = first_score(DUE), first_score(QUEUES)
  if queue >= 0 then return untried, queue end
  local retry = call('ZRANGEBYSCORE', QUEUES, '0', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return math.min(untried, queue + NEVER), retry and to_score(retry) or NEVER
end

-- kvrocks.lua replaces these four, and needs the arguments that are unused here.
local function due_members(limit) return call('ZRANGEBYSCORE', DUE, '-inf', int(now), 'LIMIT', '0', int(limit)) end
local function any_due_by(time) return call('ZRANGEBYSCORE', DUE, '-inf', time, 'LIMIT', '0', '1')[1] end
local function count_due(_limit) return call('ZCOUNT', DUE, '-inf', now) end
local function drop_due(_members, count) call('ZREMRANGEBYRANK', DUE, '0', int(count - 1)) end

-- wake tells the shard's poller of an earlier time. It is only a hint, so an
-- ACL that forbids the channel must not fail the script.
local function wake(time)
  redis.pcall('PUBLISH', TOPICS, u48(time) .. topic)
end
