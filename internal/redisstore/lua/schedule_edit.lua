-- Writes or deletes schedules, and withdraws the ticks that they have made ahead of time.
-- item:   name, the revision as read ('' for none), record ('' to delete), tick, retake_at (see keep_schedule),
--         the time from which the edit is out of date (0 for never), the refs to withdraw, each with a newline
-- answer: DONE | CHANGED
-- uses:   record, index, change, finish, replay, schedules

local earlier = kept_reply()
if earlier then return earlier end

-- The slow poll finds a later tick in time.
local HINT_WITHIN_MS = 10000

local function withdraw(plain_ref)
  local ref, record = locate(plain_ref)
  if not readable(record) or state_of(record) ~= STATE_SCHEDULED or not unlink(ref, record) then return end
  call('HDEL', RECORDS, ref)
  unindex_ref(ref, record)
  drop_extras({ ref })
  reindex()
end

local applied = false
local function edit(name, revision, record, tick, retake_at, stale_at, ahead)
  if revision_of(call('HGET', SCHEDULES, name)) ~= revision then return CHANGED end
  if stale_at ~= '0' and now >= tonumber(stale_at) then return CHANGED end
  -- With a removal first, a full Redis refuses only a new schedule.
  if revision ~= '' then call('ZREM', UPCOMING, name) end
  for ref in string.gmatch(ahead, '[^\n]+') do withdraw(ref) end
  if record == '' then
    call('HDEL', SCHEDULES, name)
    call('ZREM', NAMES, name)
    call('ZREM', RETAKE, name)
  else
    keep_schedule(name, record, tick, retake_at)
    if tick ~= '0' and tonumber(tick) < now + HINT_WITHIN_MS then redis.pcall('PUBLISH', UPCOMING, '') end
  end
  applied = true
  return DONE
end

for at = 2, #ARGV, 7 do answer(edit(unpack(ARGV, at, at + 6))) end
if applied then keep_reply() end
return reply
