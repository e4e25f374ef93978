-- Reads and writes a topic's control: whether it is paused, and its rate limit.

-- control returns nothing for a topic that is neither paused nor limited. The rate is text, and '0' for
-- no limit. On the topic's home shard, free_at is the time in µs up to which permits are given out.
local function control()
  local paused, rate, version, free_at = string.match(call('HGET', CONTROLS, topic) or '', '^(%d) (%S+) (%d+) (%d+)')
  return paused and { paused = paused == '1', rate = rate, version = tonumber(version), free_at = tonumber(free_at) }
end

local function set_control(c)
  call('HSET', CONTROLS, topic, format('%d %s %d %d', c.paused and 1 or 0, c.rate, c.version, c.free_at))
end
