-- Changes nothing, but counts as a write that adds data, so that a full Redis refuses it as it would a submit.
-- item:     anything
-- answer:   DONE

call('HINCRBY', META, 'seq', 0)
for _ = 2, #ARGV do answer(DONE) end
return reply
