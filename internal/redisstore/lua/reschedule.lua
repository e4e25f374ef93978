-- Gives waiting messages and dead letters a new due time.
-- item:     ref, the record as read, and then the five arguments of enqueue
-- answer:   DONE | CHANGED (the record is not as read) | CLAIMED (it is being sent, and stays)
-- uses:     topic_index, change, enqueue, replay

local items = {}
for at = 2, #ARGV, 7 do
  local ref, old = ARGV[at], ARGV[at + 1]
  if not unchanged(ref, old) then
    answer(CHANGED)
  elseif dequeue(ref, old) then
    items[#items + 1] = at + 2
    answer(DONE)
  else
    answer(CLAIMED)
  end
end
if #items > 0 then
  enqueue(items, #items)
  reindex()
  save_reply()
end
return reply
