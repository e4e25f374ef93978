-- On Kvrocks this follows due.lua, and replaces the functions that read the front of DUE.
--
-- There a removed member stays on disk until a compaction, and a range steps
-- over each one from where it starts. From rank 0, every claim would pass all
-- that the claims before it took. Counting, too, visits each member.

-- earliest_possible is the topic's entry in the index, which is never later than its first message, unless it is paused.
local function earliest_possible()
  local indexed = call('ZSCORE', TOPICS, topic)
  return indexed and to_score(indexed) < NEVER and indexed or '-inf'
end

local first_by_rank = first_score
function first_score(key)
  if key ~= DUE then return first_by_rank(key) end
  local from = earliest_possible()
  -- No range can start among the members of one score. So drop_due notes a member near the
  -- front, the witness. While that is left and has this score, the score is the first.
  local witness = call('HGET', META, 'witness')
  if witness and call('ZSCORE', DUE, witness) == from then return to_score(from) end
  local first = call('ZRANGEBYSCORE', DUE, from, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  return first[2] and to_score(first[2]) or NEVER
end

function any_due_by(time) return first_score(DUE) <= tonumber(time) end

local next_due
function due_members(limit)
  local members = call('ZRANGEBYSCORE', DUE, earliest_possible(), now, 'LIMIT', 0, limit + 1)
  next_due, members[limit + 1] = members[limit + 1], nil
  return members
end

function count_due(limit) return #due_members(limit) end

function drop_due(members, count)
  call('ZREM', DUE, unpack(members, 1, count))
  if next_due then call('HSET', META, 'witness', next_due) end
end
