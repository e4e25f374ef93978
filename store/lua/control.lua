-- Changes whether a topic is paused, and its rate limit. The topic's home shard
-- gives each change a version, and the others then take a copy.
-- settings: the most topics that may have a control
-- item:     a version, paused (1 or 0), messages a second (0 for no limit), whether this is the home shard (1 or 0).
--           The home shard takes a version above the one given, and keeps a setting that is given as ''.
-- answer:   {DONE, version, paused, rate} | {CHANGED, the version to get above} | REFUSED (too many topics)

local max_topics, version, paused, rate, is_home = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], ARGV[5], ARGV[6] == '1'
local old = control()
local newest = tonumber(call('HGET', META, 'controls') or 0)

if is_home then
  version = math.max(version, newest) + 1
  if paused == '' then paused = old and old.paused and '1' or '0' end
  if rate == '' then rate = old and old.rate or '0' end
elseif version < (old and old.version or newest) then
  -- A copy that was overtaken must not stand. Without an entry, only the newest version of any topic can tell.
  answer({ CHANGED, newest })
  return reply
end

local is_set = paused == '1' or rate ~= '0'
if is_home and is_set and not old and call('HLEN', CONTROLS) >= max_topics then
  answer(REFUSED)
  return reply
end

call('HDEL', CONTROLS, topic) -- a removal first, for a full Redis
if is_set then
  -- Under the same limit, what was drawn stays drawn.
  set_control({ paused = paused == '1', version = version, rate = rate, free_at = old and old.rate == rate and old.free_at or 0 })
end
call('HSET', META, 'controls', math.max(version, newest))
local next = math.min(reindex())
if next < NEVER then wake(next) end
answer({ DONE, version, paused, rate })
return reply
