-- Stores a tick of each schedule as a message, and moves the schedule past it.
-- item:     name, the revision as taken, its new record, tick and retake_at (see save_schedule),
--           and the five arguments of enqueue, with the ref '' for no message
-- answer:   DONE | CHANGED (it was edited, or this tick is made already)
--           | CANCELLED_AHEAD (the schedule has moved on, with no message)
--           | EXISTS (another message has the tick's id, and nothing was done)
-- uses:     record, ids, remembered, enqueue, schedules

-- A write that can add data comes first, so that a full Redis refuses the script whole.
call('HSET', META, 'ticked', now)
local remembers = call('EXISTS', REMEMBERED) == 1
local messages = {}

-- is_tick reports whether a stored record is the tick itself, which an import may have
-- brought, or a cancel ended. It has the tick's nonce, or else its checksum and due time.
local function is_tick(record, rest, when)
  if sub(record, 29, 38) == sub(rest, 7, 16) then return true end
  return sub(record, 35, 38) == sub(rest, 13, 16) and due_of(record) == tonumber(string.match(when, '%d+'))
end

-- add_message queues the message at a place in ARGV, unless something stands in its way.
local function add_message(at)
  local plain_ref, _, rest, when = unpack(ARGV, at, at + 3)
  if remembers and cancelled_ahead(id_of(plain_ref)) then return CANCELLED_AHEAD end
  local ref, record = locate(plain_ref)
  if record then
    if not readable(record) then return EXISTS end
    if is_tick(record, rest, when) then return DONE end
    if not is_receipt(record) then return EXISTS end
    unindex_ref(ref, record)
  end
  ARGV[at], messages[#messages + 1] = ref, at
  return DONE
end

local function tick(at)
  local name, taken, record, next_tick, retake_at, ref = unpack(ARGV, at, at + 5)
  local revision = revision_of(call('HGET', SCHEDULES, name))
  if revision ~= taken then return revision == revision_of(record) and DONE or CHANGED end
  local code = ref == '' and DONE or add_message(at + 5)
  if code ~= EXISTS then save_schedule(name, record, next_tick, retake_at) end
  return code
end

for at = 2, #ARGV, 10 do answer(tick(at)) end
enqueue(messages, #messages)
return reply
