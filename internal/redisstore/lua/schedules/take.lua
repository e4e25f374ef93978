-- Hands out the schedules whose ticks should be made now, and keeps them from other nodes
-- for a moment. A replay gets the same schedules.
-- item:     the namespace's number of shards, how long a shard must make no tick to have been down, in ms
-- answer:   {DONE, when its last downtime ended, when to ask again, then name and record for each schedule}
-- uses:     due, schedules

local shards, downtime = tonumber(ARGV[2]), tonumber(ARGV[3])
local KEEP_FROM_OTHERS_MS, MAX_BYTES = 1000, 2 ^ 20
local MIN_LEAD_MS, MAX_LEAD_MS, MS_A_TICK = 10, 5000, 0.04

-- lead is how long before their time ticks are stored: just long enough to store all that are near,
-- if the other shards have as many. It is no longer than that, since a stored tick is sent even
-- after downtime. A schedule that must not tick ahead waits in RETAKE instead.
local function lead()
  local near = call('ZCOUNT', UPCOMING, '-inf', math.max(first_score(UPCOMING), now) + MAX_LEAD_MS)
  return floor(math.min(MIN_LEAD_MS + near * shards * MS_A_TICK, MAX_LEAD_MS))
end

local function due_names()
  local names = call('ZRANGEBYSCORE', RETAKE, '-inf', now, 'LIMIT', 0, MAX_ITEMS / 2)
  for _, name in ipairs(call('ZRANGEBYSCORE', UPCOMING, '-inf', now + lead(), 'LIMIT', 0, MAX_ITEMS - #names)) do
    names[#names + 1] = name
  end
  return names
end

local result = { DONE, 0, NEVER }
if call('EXISTS', UPCOMING, RETAKE) == 0 then return answer(result) end

local kept, names = call('GET', SAVED_REPLY), {}
for name in string.gmatch(kept or '', '[^\n]+') do names[#names + 1] = name end
local taken, retakes, size = {}, {}, 0
local retake_at = string.format('%d', now + KEEP_FROM_OTHERS_MS)
for _, name in ipairs(kept and names or due_names()) do
  if size > MAX_BYTES then break end
  local record = call('HGET', SCHEDULES, name)
  if record then
    taken[#taken + 1], size = name, size + #record
    push(retakes, retake_at, name)
    push(result, name, record)
  else -- Something other than delayd has deleted it.
    for _, key in ipairs({ NAMES, UPCOMING, RETAKE }) do call('ZREM', key, name) end
  end
end

if #taken > 0 then
  call_with('ZREM', UPCOMING, taken) -- a removal first, for a full Redis
  call_with('ZADD', RETAKE, retakes)
  call('SET', SAVED_REPLY, table.concat(taken, '\n'), 'PX', KEEP_FROM_OTHERS_MS)
  -- A shard that works through a backlog is late, not down, so none of those ticks is missed.
  local marks = call('HMGET', META, 'ticked', 'resumed')
  result[2] = tonumber(marks[1] or 0) < now - downtime and now or tonumber(marks[2] or 0)
  call('HSET', META, 'resumed', result[2])
end
result[3] = math.min(first_score(RETAKE), first_score(UPCOMING) - lead())
return answer(result)
