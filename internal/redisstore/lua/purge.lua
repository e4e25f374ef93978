-- Deletes dead letters, and leaves no receipts.
-- item:     ref, the record as read
-- answer:   DONE | CHANGED (the record is not as read)
-- uses:     topic_index, change, finish, replay

local refs = {}
for at = 2, #ARGV, 2 do
  local ref, record = ARGV[at], ARGV[at + 1]
  if unchanged(ref, record) then
    dequeue(ref, record)
    unindex_ref(ref, record)
    refs[#refs + 1] = ref
    answer(DONE)
  else
    answer(CHANGED)
  end
end
if #refs > 0 then
  drop_extras(refs)
  call_with('HDEL', RECORDS, refs)
  reindex()
  save_reply()
end
return reply
