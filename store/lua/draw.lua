-- Draws permits from a limited topic's bucket, on its home shard. They are for
-- the first stretch of time that nobody has drawn yet, so shards take turns.
-- item:   how many are wanted
-- answer: {DONE, how many are given, how long until they hold in µs}

-- A draw is worth this long at most, so that a burst is smooth and no shard waits long for its turn.
local QUANTUM_SECONDS = 0.02

local wanted, limit = tonumber(ARGV[2]), control()
local rate = limit and tonumber(limit.rate) or 0
if rate == 0 then -- The limit is being removed.
  answer({ DONE, wanted, 0 })
  return reply
end

local count = math.min(wanted, math.ceil(rate * QUANTUM_SECONDS))
local start = tonumber(call('GET', KEPT) or 0)
if start == 0 then -- else this is a replay
  start = math.max(limit.free_at, now_us)
  limit.free_at = start + math.ceil(count * 1000000 / rate)
  call('HDEL', CONTROLS, topic) -- a removal first, for a full Redis
  set_control(limit)
  call('SET', KEPT, string.format('%d', start), 'PX', KEEP_REPLY_MS)
end
answer({ DONE, count, math.max(start - now_us, 0) })
return reply
