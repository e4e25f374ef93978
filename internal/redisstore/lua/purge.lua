-- Deletes dead letters, leaving no receipt.
-- item:   ref, the record as read
-- answer: DONE | CHANGED
-- uses:   index, change, finish, replay

local earlier = kept_reply()
if earlier then return earlier end

local refs = {}
for at = 2, #ARGV, 2 do
  local ref, record = ARGV[at], ARGV[at + 1]
  if unchanged(ref, record) then
    unlink(ref, record)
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
  keep_reply()
end
return reply
