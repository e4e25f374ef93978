-- Stores messages as waiting for their due time.
-- uses:     due, ids

-- enqueue gives records a sequence number and a due time, stores them, and adds them to DUE.
-- Each of items is the index in ARGV of five arguments:
--   ref   as locate gives it
--   head  the record's first 4 bytes, and then its time of creation unless it is new
--   rest  the record from byte 23. It comes apart, since Lua would hash all of it to cut it out
--   when  a time or +delay, and then a space and the ttl if there is one
--   body  empty unless it is stored apart
-- Its tables and the last head and when, parsed, are kept between calls, since most have few items.
local new_records, new_members, last_head, start, class, created, last_when, due, due_bytes, due_text, deadline = {}, {}
local function enqueue(items, count)
  if count == 0 then return end
  local seq, earliest = call('HINCRBY', META, 'seq', int(count)) - count, NEVER
  local deadlines, bodies
  for i = 1, count do
    local ref, head, rest, when, body = unpack(ARGV, items[i], items[i] + 4)
    if head ~= last_head then
      last_head, start, class, created = head, sub(head, 1, 4), sub(head, 4, 4), #head > 4 and sub(head, 5) or u48(accepted_at)
    end
    if when ~= last_when then
      local plus, ms, ttl = string.match(when, '^(%+?)(%S+) ?(.*)')
      last_when, due = when, tonumber(ms) + (plus == '+' and accepted_at or 0)
      due_bytes, due_text, deadline = u48(due), plus == '+' and int(due) or ms, ttl ~= '' and int(due + tonumber(ttl))
    end
    if due < earliest then earliest = due end
    local seq_bytes = u48(seq + i)
    new_records[2 * i - 1], new_records[2 * i] = ref, start .. seq_bytes .. due_bytes .. created .. rest
    new_members[2 * i - 1], new_members[2 * i] = due_text, seq_bytes .. class .. ref
    if deadline then deadlines = push(deadlines or {}, deadline, ref) end
    if body ~= '' then bodies = push(bodies or {}, ref, body) end
  end
  if not any_due_by(earliest == due and due_text or int(earliest)) then
    local queue = first_score(QUEUES)
    call('ZADD', TOPICS, int(math.min(earliest, queue < 0 and queue + NEVER or queue)), topic)
    wake(earliest)
  end
  call('HSET', RECORDS, unpack(new_records, 1, 2 * count))
  call('ZADD', DUE, unpack(new_members, 1, 2 * count))
  if bodies then call_with('HSET', BODIES, bodies) end
  for i = 1, count do index_ref(new_records[2 * i - 1]) end
  if deadlines then call_with('ZADD', DEADLINES, deadlines) end
end
