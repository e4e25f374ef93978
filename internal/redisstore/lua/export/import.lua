-- Stores exported entries as they were, but for a new sequence number.
--
-- The checkpoint is the number of the export's last entry that the shard has seen. It
-- outlives the messages, so a second import can't bring back what was delivered long ago.
-- item:     the checkpoint's field in META, the numbers of the shard's previous entry and of this one, and one of
--             ref, record, ttl, body if stored apart   a message, dead letter or receipt
--             member, '', when it ends, ''             a remembered cancel
--             name, '', its next tick, its record      a schedule
--             '', '', 0, ''                            nothing: it only moves the checkpoint, and answers CHANGED
-- answer:   DONE | CHANGED (it was here before) | EXISTS (another has the id or name) | CANCELLED_AHEAD
--           | FENCED (Redis has lost the previous entry, and the checkpoint must not pass it)
-- uses:     record, ids, remembered, due, topic_index, key_queue, replay, schedules

local ITEM = 7
local checkpoint, count = ARGV[2], (#ARGV - 1) / ITEM
local noted = call('HMGET', META, checkpoint, checkpoint .. ':began')
local reached, began = tonumber(noted[1] or 0), tonumber(noted[2] or now)
-- A write that can add data comes first, so that a full Redis refuses the script whole.
local seq = call('HINCRBY', META, 'seq', count) - count

local function created_of(record) return u48_at(record, 17) end
local function delivery_id_of(record) return sub(record, 17, 22) .. sub(record, 29, 38) end

-- obstacle returns why the record must not be stored. Only a receipt of an
-- earlier message with its id gives way.
local function obstacle(ref, record, old)
  if old and not readable(old) then return EXISTS end
  if old and delivery_id_of(old) == delivery_id_of(record) then
    local agrees = is_receipt(old) or (not is_receipt(record) and due_of(old) == due_of(record))
    return agrees and CHANGED or EXISTS
  end
  if old and (not is_receipt(old) or created_of(old) > created_of(record)) then return EXISTS end
  return not is_receipt(record) and cancelled_ahead(id_of(ref)) and CANCELLED_AHEAD
end

-- add_waiting holds a retry, and with it every keyed message that was due when the
-- import began: at equal due times, a held one would go ahead of one of its key
-- in DUE. Nothing later is held, since a claim assumes that whatever is held is due.
local function add_waiting(record, member)
  local due = due_of(record)
  local held = due <= math.min(began, now) and (is_keyed(member) or moved_at(record) ~= 0)
  if not held then return call('ZADD', DUE, due, member) end
  local queue = queue_of(member)
  call('ZADD', HELD, 0, held_entry(queue, due, member))
  local opens = call('ZSCORE', QUEUES, queue)
  if not opens or to_score(opens) < NEVER then reopen(queue) end
end

local receipts = {}
local function add(ref, record, ttl, body)
  seq = seq + 1
  record = sub(record, 1, 4) .. u48(seq) .. sub(record, 11)
  local member = member_of(ref, record)
  call('HSET', RECORDS, ref, record)
  index_ref(ref)
  if is_receipt(record) then return push(receipts, member) end
  if body ~= '' then call('HSET', BODIES, ref, body) end
  if state_of(record) == STATE_DEAD then
    call('ZADD', DEAD, due_of(record), member)
    call('ZADD', BURIED, moved_at(record), ref)
    return
  end
  if ttl ~= '0' then call('ZADD', DEADLINES, due_of(record) + tonumber(ttl), ref) end
  add_waiting(record, member)
end

local function apply(ref, record, ms, body)
  if ref == '' then return CHANGED end
  if record == '' and body == '' then
    remember(ref, tonumber(ms))
    return DONE
  elseif record == '' then
    if call('HEXISTS', SCHEDULES, ref) == 1 then return EXISTS end
    save_schedule(ref, body, ms, '0')
    return DONE
  end
  local place, old = locate(ref)
  local code = obstacle(place, record, old)
  if code then return code end
  if old then unindex_ref(place, old) end
  add(place, record, ms, body)
  return DONE
end

local before = math.min(next_times())
for at = 2, #ARGV, ITEM do
  local previous, number = tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2])
  if number <= reached then
    answer(CHANGED)
  elseif previous > reached then
    answer(FENCED)
  else
    answer(apply(unpack(ARGV, at + 3, at + 6)))
    reached = number
  end
end
call('HSET', META, checkpoint, reached, checkpoint .. ':began', began)
if #receipts > 0 then call('RPUSH', RECEIPTS, u48(now) .. pack_members(receipts)) end
local after = math.min(reindex())
if after < before then wake(after) end
save_reply()
return reply
