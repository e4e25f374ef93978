-- Reads schedules by name.
-- item:     name
-- answer:   {DONE, how many schedules the shard has, the record if there is one}
-- uses:     schedules

local count = call('HLEN', SCHEDULES)
for _, record in ipairs(call('HMGET', SCHEDULES, unpack(ARGV, 2))) do answer({ DONE, count, record or nil }) end
return reply
