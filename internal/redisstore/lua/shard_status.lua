-- Tells a shard's owner what needs doing: which topics are due soon, and whether to tidy.
-- settings: how long receipts last, and dead letters (0 for ever), in ms
-- item:     how far to look ahead, in ms
-- keys:     the shard's own remembered cancels, and the two indexes of format 1
-- answer:   {DONE, whether anything needs tidying (1 or 0), the number of claims, then topic and time for each that is due soon}
-- uses:     due

local MAX_TOPICS = 10000
local receipts_for, dead_for, horizon = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

local own_remembered, old_keyed, old_newest = item_keys(1, 3)

local oldest_receipts = call('LINDEX', RECEIPTS, 0)
local needs_tidy = (oldest_receipts and u48_at(oldest_receipts, 1) + receipts_for <= now)
  or first_score(own_remembered) <= now
  or call('EXISTS', old_keyed, old_newest) > 0
  or first_score(DEADLINES) < now
  or (dead_for > 0 and first_score(BURIED) + dead_for <= now)

local status = { DONE, needs_tidy and 1 or 0, call('HLEN', CLAIMS) }
local topics = call('ZRANGEBYSCORE', TOPICS, '-inf', now + horizon, 'WITHSCORES', 'LIMIT', 0, MAX_TOPICS)
for at = 1, #topics, 2 do push(status, topics[at], to_score(topics[at + 1])) end
return answer(status)
