-- Writes or deletes schedules, and withdraws the ticks that they have stored ahead of time.
-- item:     name, the revision as read ('' for none), the record ('' to delete), tick and retake_at (see
--           save_schedule), the edit's deadline (0 for none), the refs to withdraw, each with a newline
-- answer:   DONE | CHANGED (it has another revision, or the deadline has passed)
-- uses:     record, topic_index, change, finish, replay, schedules

-- Only a tick this near is published. The nodes find a later one in time by polling.
local HINT_WITHIN_MS = 10000

local function withdraw(plain_ref)
  local ref, record = locate(plain_ref)
  if not readable(record) or state_of(record) ~= STATE_SCHEDULED or not dequeue(ref, record) then return end
  call('HDEL', RECORDS, ref)
  unindex_ref(ref, record)
  drop_extras({ ref })
  reindex()
end

local applied = false
local function edit(name, revision, record, tick, retake_at, deadline, ahead)
  if revision_of(call('HGET', SCHEDULES, name)) ~= revision then return CHANGED end
  if deadline ~= '0' and now >= tonumber(deadline) then return CHANGED end
  -- With a removal first, a full Redis refuses only a new schedule.
  if revision ~= '' then call('ZREM', UPCOMING, name) end
  for ref in string.gmatch(ahead, '[^\n]+') do withdraw(ref) end
  if record == '' then
    call('HDEL', SCHEDULES, name)
    call('ZREM', NAMES, name)
    call('ZREM', RETAKE, name)
  else
    save_schedule(name, record, tick, retake_at)
    if tick ~= '0' and tonumber(tick) < now + HINT_WITHIN_MS then redis.pcall('PUBLISH', UPCOMING, '') end
  end
  applied = true
  return DONE
end

for at = 2, #ARGV, 7 do answer(edit(unpack(ARGV, at, at + 6))) end
if applied then save_reply() end
return reply
