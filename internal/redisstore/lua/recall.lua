-- Says whether a cancel of an id is remembered.
-- item:   id
-- answer: CANCELLED_AHEAD | DONE
-- uses:   remembered

for at = 2, #ARGV do answer(cancelled_ahead(ARGV[at]) and CANCELLED_AHEAD or DONE) end
return reply
