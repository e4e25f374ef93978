-- The front of a topic's sorted sets, and the hint to its poller.

local function first_score(key)
  local first = call('ZRANGE', key, '0', '0', 'WITHSCORES')
  return first[2] and to_score(first[2]) or NEVER
end

-- next_times returns when the topic next has an untried message to claim, and when a retry. See lane_score.
local function next_times()
  local untried, lane = first_score(DUE), first_score(LANES)
  if lane >= 0 then return untried, lane end
  local retry = call('ZRANGEBYSCORE', LANES, '0', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return math.min(untried, lane + NEVER), retry and to_score(retry) or NEVER
end

-- The front of DUE, which kvrocks.lua reaches in other ways. A count need only be right up to a limit.
local function due_members(limit) return call('ZRANGEBYSCORE', DUE, '-inf', int(now), 'LIMIT', '0', int(limit)) end
local function any_due_by(time) return call('ZRANGEBYSCORE', DUE, '-inf', time, 'LIMIT', '0', '1')[1] end
local function count_due(_limit) return call('ZCOUNT', DUE, '-inf', now) end
local function drop_due(_members, count) call('ZREMRANGEBYRANK', DUE, '0', int(count - 1)) end

-- wake tells the shard's poller of an earlier time. It is only a hint, so an
-- ACL that forbids the channel must not fail the script.
local function wake(time)
  redis.pcall('PUBLISH', TOPICS, u48(time) .. topic)
end
