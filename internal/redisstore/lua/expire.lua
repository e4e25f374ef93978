-- Makes dead letters of waiting messages whose TTL has run out.
-- item:     ref, the record as read, the dead letter's record
-- answer:   DONE | CHANGED (the record is not as read) | CLAIMED (it is being sent, and stays)
-- uses:     topic_index, change, finish

local buried = false
for at = 2, #ARGV, 3 do
  local ref, record = ARGV[at], ARGV[at + 1]
  if not unchanged(ref, record) then
    answer(CHANGED)
  elseif dequeue(ref, record) then
    bury(ref, ARGV[at + 2])
    buried = true
    answer(DONE)
  else
    answer(CLAIMED)
  end
end
if buried then reindex() end
return reply
