-- Says whether a submit of an id to the topic would meet a remembered cancel.
-- item:     id
-- answer:   CANCELLED_AHEAD (it would) | DONE
-- uses:     remembered

for at = 2, #ARGV do answer(cancelled_ahead(ARGV[at]) and CANCELLED_AHEAD or DONE) end
return reply
