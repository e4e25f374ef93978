-- Counts each topic's live messages at one instant, so that none is missed as it moves.
-- item:     a topic
-- keys:     its due, held and dead sets
-- answer:   {DONE, scheduled, how many of those are due, delivering, dead}

for item = 1, #ARGV - 1 do
  local due, held, dead = item_keys(item, 3)
  local waiting = call('ZCARD', held)
  answer({
    DONE,
    waiting + call('ZCARD', due),
    waiting + call('ZCOUNT', due, '-inf', now),
    tonumber(call('HGET', SENDING, ARGV[1 + item]) or 0),
    call('ZCARD', dead),
  })
end
return reply
