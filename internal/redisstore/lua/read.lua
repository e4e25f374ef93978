-- Reads records, and whether their messages are in a claim. It takes sections.
-- item:     ref
-- answer:   DONE (there is none) | {EXISTS or CLAIMED, the record}
-- uses:     record

for first, last in sections(2) do
  for i, record in ipairs(call('HMGET', RECORDS, unpack(ARGV, first, last))) do
    answer(record and { is_claimed(ARGV[first + i - 1], record) and CLAIMED or EXISTS, record } or DONE)
  end
end
return reply
