-- A key queue holds the messages that wait behind their order key, or for a retry. HELD has the
-- entries of all of a topic's queues, sorted by queue and due time. QUEUES has each queue's name,
-- scored by when its first message may be claimed, or NEVER while its key is in a claim.
-- uses:     record

-- A queue is named by its order key. A message without one has a queue to itself.
local function queue_of(member)
  if is_keyed(member) then return key_of(member) end
  return '\1' .. sub(member, 1, 6)
end

local function held_entry(queue, due, member) return queue .. '\0' .. u48(due) .. member end

local function queue_entries(queue, limit)
  return call('ZRANGEBYLEX', HELD, '[' .. queue .. '\0', '(' .. queue .. '\1', 'LIMIT', '0', int(limit))
end

-- queue_score is when a queue with this record at its head may be claimed. If the record was never
-- tried, NEVER is subtracted. A claim then finds it among the negative scores, apart from the
-- retries, however many of those are due before it.
local function queue_score(record) return moved_at(record) == 0 and due_of(record) - NEVER or next_attempt_of(record) end

-- reopen lets a queue be claimed when its first message may be tried, and returns that time.
local function reopen(queue)
  local head = queue_entries(queue, 1)[1]
  if not head then
    call('ZREM', QUEUES, queue)
    return nil
  end
  local record = call('HGET', RECORDS, ref_of(sub(head, #queue + 8)))
  local score = readable(record) and queue_score(record) or now - NEVER
  call('ZADD', QUEUES, int(score), queue)
  return score < 0 and score + NEVER or score
end
