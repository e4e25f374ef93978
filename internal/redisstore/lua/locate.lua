-- Reads what a topic has under an id and order key, by its plain ref or its qualified one. It takes sections.
-- item:     the plain ref
-- answer:   DONE (there is nothing) | {EXISTS or CLAIMED, the record, its ref}
-- uses:     record, ids

for first, last in sections(2) do
  local count, refs = last - first + 1, { unpack(ARGV, first, last) }
  for i = 1, count do refs[count + i] = qualified(refs[i]) end
  local records = call('HMGET', RECORDS, unpack(refs))
  for i = 1, count do
    local ref, record = refs[i], records[i] or records[count + i]
    if record then ref, record = choose(ref, records[i], records[count + i]) end
    answer(record and { is_claimed(ref, record) and CLAIMED or EXISTS, record, ref } or DONE)
  end
end
return reply
