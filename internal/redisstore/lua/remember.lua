-- Remembers a cancel, so that later submits of its id count as cancelled.
-- item:     the member (see lib/remembered.lua), for how long in ms
-- answer:   DONE
-- uses:     remembered

for at = 2, #ARGV, 2 do
  remember(ARGV[at], accepted_at + tonumber(ARGV[at + 1]))
  answer(DONE)
end
return reply
