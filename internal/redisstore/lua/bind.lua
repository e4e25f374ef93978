-- Binds each id to a queue for a while, unless it is bound already. queued.go says why.
-- A binding is the time at which it was made, and the queue. A replay finds its own.
-- settings: how long a binding lasts after its last use, in ms
-- item:     the queue, the time at which the id's last message ended (0 for none)
-- keys:     each item's binding
-- answer:   DONE (the id is now bound to this queue) | {EXISTS, the queue that it is bound to}

local lifetime, joined = ARGV[2], {}
for item = 1, (#ARGV - 2) / 2 do
  local key, queue, ended_at = item_keys(item, 1), ARGV[2 * item + 1], tonumber(ARGV[2 * item + 2])
  local binding = call('GET', key)
  -- A binding that was made before a message ended has served that message.
  if binding and u48_at(binding, 1) > ended_at then
    joined[#joined + 1] = key
    answer({ EXISTS, sub(binding, 7) })
  else
    -- Another master's clock gave ended_at, and may be ahead of this one's.
    call('SET', key, u48(math.max(now, ended_at + 1)) .. queue, 'PX', lifetime)
    answer(DONE)
  end
end
-- These come last, so that a full Redis refuses new bindings but still answers a retry.
for _, key in ipairs(joined) do call('PEXPIRE', key, lifetime) end
return reply
