-- Tells a shard's owner what is coming.
-- settings: how long receipts last, and dead letters (0 for ever), in ms
-- item:     how far to look ahead, in ms
-- answer:   {DONE, whether anything needs tidying (1 or 0), the number of claims, then topic and time for each topic in view}
-- keys:     the shard's own remembered cancels, and the two indexes of format 1
-- uses:     due

local MAX_TOPICS = 10000
local receipts_for, dead_for, horizon = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

local own_remembered, old_keyed, old_newest = item_keys(1, 3)

local oldest_receipts = call('LINDEX', RECEIPTS, 0)
local untidy = (oldest_receipts and u48_at(oldest_receipts, 1) + receipts_for <= now)
  or first_score(own_remembered) <= now
  or call('EXISTS', old_keyed, old_newest) > 0
  or first_score(DEADLINES) < now
  or (dead_for > 0 and first_score(BURIED) + dead_for <= now)

local outlook = { DONE, untidy and 1 or 0, call('HLEN', CLAIMS) }
local topics = call('ZRANGEBYSCORE', TOPICS, '-inf', now + horizon, 'WITHSCORES', 'LIMIT', 0, MAX_TOPICS)
for at = 1, #topics, 2 do push(outlook, topics[at], to_score(topics[at + 1])) end
answer(outlook)
return reply
