-- Keeps TOPICS, which tells the shard's poller when each topic next needs a claim.
-- uses:     due, controls

-- reindex brings the topic's entry in the shard's index up to date, and returns
-- when its first untried message and its first retry can be claimed. It starts with a
-- removal, for a full Redis, unless it is told that the script has written already.
local function reindex(has_written)
  local untried, retry = next_times()
  local is_live = math.min(untried, retry) < NEVER or call('EXISTS', DEAD) == 1 or call('HEXISTS', SENDING, topic) == 1
  local settings = control()
  if settings and settings.paused then untried, retry = NEVER, NEVER end
  if not (is_live and has_written) then call('ZREM', TOPICS, topic) end
  if is_live then call('ZADD', TOPICS, int(math.min(untried, retry)), topic) end
  return untried, retry
end
