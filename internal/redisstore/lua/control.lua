-- Changes whether a topic is paused, and its rate limit. The topic's home shard
-- gives each change a version, and the others then take a copy.
-- settings: the most topics that may be paused or limited
-- item:     a version, paused (1 or 0), messages a second (0 for no limit), whether this is the home shard (1 or 0).
--           The home shard takes a version no lower than the one given, and keeps a setting that is given as ''.
-- answer:   {DONE, version, paused, rate} | {CHANGED, this shard's later version} | REFUSED (too many topics)
-- uses:     due, controls, topic_index

local max_topics, version, paused, rate, is_home = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], ARGV[5], ARGV[6] == '1'
local old = control()
local was_paused, old_rate = old and old.paused and '1' or '0', old and old.rate or '0'
local newest = tonumber(call('HGET', META, 'controls') or 0)

if is_home then
  if paused == '' then paused = was_paused end
  if rate == '' then rate = old_rate end
  -- A new version voids the permits that were given out, so a call that changes nothing takes none.
  local current = old and old.version or newest
  local stands = paused == was_paused and rate == old_rate and current >= version
  version = stands and current or math.max(version, newest) + 1
elseif old and version < old.version then
  return answer({ CHANGED, old.version })
end

local is_set = paused == '1' or rate ~= '0'
if is_home and is_set and not old and call('HLEN', CONTROLS) >= max_topics then
  return answer(REFUSED)
end

-- given_until returns the new free_at. The time of voided permits is free again, but for the gap after one message.
local function given_until()
  if rate ~= old_rate or rate == '0' then return 0 end
  if version == old.version then return old.free_at end
  return math.min(old.free_at, now_us + math.ceil(1000000 / tonumber(rate)))
end

call('HDEL', CONTROLS, topic) -- a removal first, for a full Redis
if is_set then set_control({ paused = paused == '1', version = version, rate = rate, free_at = given_until() }) end
if is_home then call('HSET', META, 'controls', math.max(version, newest)) end
local next = math.min(reindex())
if next < NEVER then wake(next) end
return answer({ DONE, version, paused, rate })
