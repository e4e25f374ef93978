-- Gives a shard permits to claim messages of a rate-limited topic. It runs on the topic's home shard.
-- The permits are for the first stretch of time that nobody has been given, so shards take turns.
-- item:     how many are wanted, a name for this request
-- keys:     the asking shard's turn, which holds what it was last given
-- answer:   {DONE, how many are given, how long until they can be used in µs}
-- uses:     controls

-- A turn lasts this long at most, so that a burst is smooth and no shard waits long for its turn.
local QUANTUM_SECONDS = 0.02
-- A turn is kept past its start for longer than the client retries, so that a replay gets the same.
local KEEP_TURN_MS = 30000

local wanted, name, turn, limit = tonumber(ARGV[2]), ARGV[3], item_keys(1, 1), control()
local rate = limit and tonumber(limit.rate) or 0
if rate == 0 then -- The limit is being removed.
  return answer({ DONE, wanted, 0 })
end

-- A turn that is still to come passes to the shard's next owner. Else all would queue up again behind unused ones.
local taker, version, start, count = string.match(call('GET', turn) or '', '^(%S+) (%d+) (%d+) (%d+)')
start, count = tonumber(start), tonumber(count)
if not (taker == name or tonumber(version or -1) == limit.version and start > now_us) then
  start, count = math.max(limit.free_at, now_us), math.min(wanted, math.ceil(rate * QUANTUM_SECONDS))
  limit.free_at = start + math.ceil(count * 1000000 / rate)
  call('HDEL', CONTROLS, topic) -- a removal first, for a full Redis
  set_control(limit)
  local keep_ms = math.ceil((start - now_us) / 1000) + KEEP_TURN_MS
  call('SET', turn, string.format('%s %d %d %d', name, limit.version, start, count), 'PX', keep_ms)
end
return answer({ DONE, count, math.max(start - now_us, 0) })
