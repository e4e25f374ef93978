-- Counts a node as alive, or as gone, and lists the live ones. This script stands without core.lua.
-- KEYS:     the set of nodes, which is also the channel on which its changes are published
-- ARGV:     the node, for how long in ms (0 if it is gone)
-- reply:    each node, and until when it counts as alive

local nodes, node, length = KEYS[1], ARGV[1], tonumber(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

redis.call('ZREM', nodes, '') -- a removal first, for a full Redis
local changed
if length > 0 then
  changed = redis.call('ZADD', nodes, now + length, node)
  redis.call('PEXPIRE', nodes, length)
else
  changed = redis.call('ZREM', nodes, node)
end
if changed == 1 then redis.pcall('PUBLISH', nodes, '') end
redis.call('ZREMRANGEBYSCORE', nodes, '-inf', now)
return redis.call('ZRANGE', nodes, 0, -1, 'WITHSCORES')
