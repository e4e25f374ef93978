-- Makes a tick of each schedule into a message, and moves the schedule past it.
-- item:   name, the revision as taken, its new record, tick, retake_at (see keep_schedule),
--         and the message as schedule takes it, with the ref '' for none
-- answer: DONE | CHANGED (it was edited, or this tick is made already)
-- uses:   enqueue, schedules

-- A write that can add data comes first, so that a full Redis refuses the script whole.
call('HSET', META, 'ticked', now)

local messages = {}
for at = 2, #ARGV, 10 do
  local name, ref = ARGV[at], ARGV[at + 5]
  local revision = revision_of(call('HGET', SCHEDULES, name))
  if revision == ARGV[at + 1] then
    keep_schedule(name, unpack(ARGV, at + 2, at + 4))
    -- An import may have brought the message already.
    if ref ~= '' then
      local stored
      ARGV[at + 5], stored = locate(ref)
      if not stored then messages[#messages + 1] = at + 5 end
    end
  end
  answer((revision == ARGV[at + 1] or revision == revision_of(ARGV[at + 2])) and DONE or CHANGED)
end
schedule(messages, #messages)
return reply
