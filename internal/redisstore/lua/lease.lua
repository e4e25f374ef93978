-- Changes who has a shard's lease.
-- settings: the channel on which nodes hear that a shard is free
-- item:     owner, the lease's length in ms, and one of
--             take       have the shard, if it is free
--             renew      keep it
--             hand over  free it, but keep the right to settle claims for the length: be a draining owner
--             release    free it, and settle no more
-- answer:   FENCED (another has it) | DONE | to take and renew {DONE, the id of the shard's data, each draining owner...}

local channel, owner, length, action = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local lease = call('HMGET', META, 'owner', 'expires', DRAINING .. owner)
local is_owner = lease[1] == owner
local is_free = not lease[1] or tonumber(lease[2]) <= now

local function keep()
  call('HSET', META, 'owner', owner, 'expires', now + length, 'renewed', now)
  if not is_owner then call('HSET', META, 'last_claim', 0) end
  -- This is the id of the shard's data. A node that sees another than before knows that Redis has lost it.
  call('HSETNX', META, 'born', owner)
  local result, fields = { DONE, call('HGET', META, 'born') }, call('HGETALL', META)
  for at = 1, #fields, 2 do
    if sub(fields[at], 1, #DRAINING) ~= DRAINING then
      -- Some other field.
    elseif tonumber(fields[at + 1]) > now then
      result[#result + 1] = sub(fields[at], #DRAINING + 1)
    else
      call('HDEL', META, fields[at]) -- This fences it, before its claims are taken back.
    end
  end
  return result
end

local function give_up()
  if action == 'hand over' then call('HSET', META, DRAINING .. owner, now + length) end
  if is_owner then
    call('HDEL', META, 'owner')
    redis.pcall('PUBLISH', channel, '')
  end
  return DONE
end

call('HDEL', META, DRAINING .. (action == 'release' and owner or '')) -- a removal first, for a full Redis
if action == 'take' or action == 'renew' then
  answer((is_owner or action == 'take' and is_free) and keep() or FENCED)
else
  answer((is_owner or lease[3]) and give_up() or FENCED)
end
return reply
