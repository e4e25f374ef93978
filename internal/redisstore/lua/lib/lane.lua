-- The lanes in which messages are held: behind their order key, or for a retry.
-- uses: record

-- A lane is an order key. A message without one has a lane to itself.
local function lane_of(member)
  if is_keyed(member) then return key_of(member) end
  return '\1' .. sub(member, 1, 6)
end

local function held_entry(lane, due, member) return lane .. '\0' .. u48(due) .. member end

local function lane_entries(lane, limit)
  return call('ZRANGEBYLEX', HELD, '[' .. lane .. '\0', '(' .. lane .. '\1', 'LIMIT', '0', int(limit))
end

-- lane_score is when a lane with this record at its head may be claimed. If that was never tried, it is
-- NEVER less, so that a claim finds it apart from the retries, however many of those are due before it.
local function lane_score(record) return moved_at(record) == 0 and due_of(record) - NEVER or next_attempt_of(record) end

-- reopen lets a lane be claimed when its first message may be tried, and returns that time.
local function reopen(lane)
  local head = lane_entries(lane, 1)[1]
  if not head then
    call('ZREM', LANES, lane)
    return nil
  end
  local record = call('HGET', RECORDS, ref_of(sub(head, #lane + 8)))
  local score = readable(record) and lane_score(record) or now - NEVER
  call('ZADD', LANES, int(score), lane)
  return score < 0 and score + NEVER or score
end
