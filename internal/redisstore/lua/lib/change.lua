-- Helpers for a script that changes a stored message. The caller has read its record beforehand.
-- uses:     record, due, key_queue

-- unchanged reports whether the record is still as the caller read it. Writes
-- wait for the end of a script, so only the first item that names a message passes.
local function unchanged(ref, record)
  if seen[ref] or call('HGET', RECORDS, ref) ~= record then return false end
  seen[ref] = true
  return true
end

-- dequeue takes a live message out of the set that it is in, and returns that set's
-- key and its member. It returns false for a claimed message, which is in none.
local function dequeue(ref, record)
  local member = member_of(ref, record)
  if state_of(record) == STATE_DEAD then
    call('ZREM', DEAD, member)
    call('ZREM', BURIED, ref)
    return DEAD, member
  end
  if call('ZREM', DUE, member) == 1 then return DUE, member end
  local queue = queue_of(member)
  if call('ZREM', HELD, held_entry(queue, due_of(record), member)) == 0 then return false end
  local opens = call('ZSCORE', QUEUES, queue)
  if not opens or to_score(opens) < NEVER then
    local time = reopen(queue)
    if time then wake(time) end
  end
  return HELD, member
end

-- supersede notes that a claimed message was replaced or cancelled, so that open claims check
-- their members before they settle. The record alone can't tell them: it may be
-- swept or purged by then, and would look lost.
local function supersede(member)
  call('HINCRBY', META, 'overtaken', 1)
  call('HSET', META, SUPERSEDED .. member, 1)
end
