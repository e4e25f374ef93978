-- Stores each message in the place of a live one, if that is still as the caller read it.
-- item:     ref, the record as read, and then the five arguments of enqueue
-- answer:   DONE | CHANGED (the record is not as read)
-- uses:     record, topic_index, change, enqueue, finish, replay

-- A write that can add data comes first, so that a full Redis refuses the script whole.
call('HINCRBY', META, 'seq', 0)

local items = {}
for at = 2, #ARGV, 7 do
  local ref, old = ARGV[at], ARGV[at + 1]
  if unchanged(ref, old) then
    if not dequeue(ref, old) then supersede(member_of(ref, old)) end
    drop_extras({ ref })
    ARGV[at + 2], items[#items + 1] = ref, at + 2
    answer(DONE)
  else
    answer(CHANGED)
  end
end
if #items > 0 then
  enqueue(items, #items)
  reindex()
  save_reply()
end
return reply
