-- Repairs dead letters whose records were lost: it stores a placeholder, or else removes the member.
-- item:     member, the record as read ('' for none), the placeholder ('' if another message has the id by now)
-- answer:   DONE | CHANGED (the record is not as read)
-- uses:     record, topic_index, finish

for at = 2, #ARGV, 3 do
  local member, placeholder = ARGV[at], ARGV[at + 2]
  local ref = ref_of(member)
  if (call('HGET', RECORDS, ref) or '') == ARGV[at + 1] and call('ZREM', DEAD, member) == 1 then
    if placeholder ~= '' then bury(ref, placeholder) end
    answer(DONE)
  else
    answer(CHANGED)
  end
end
reindex()
return reply
