-- The keys of recurring schedules: their records in SCHEDULES, their sorted NAMES, and two
-- indexes by time. UPCOMING has next ticks, and RETAKE has when to look at a schedule again.
-- Only Go reads a record, but for the revision at its start, which is new with every write.

local SCHEDULES, NAMES, UPCOMING, RETAKE = item_keys(1, 4)

local function revision_of(record) return record and sub(record, 1, 10) or '' end

-- save_schedule stores a record. It is next taken a little before tick, or else at retake_at; 0 means never.
local function save_schedule(name, record, tick, retake_at)
  if call('HSET', SCHEDULES, name, record) == 1 then call('ZADD', NAMES, 0, name) end
  if tick == '0' then call('ZREM', UPCOMING, name) else call('ZADD', UPCOMING, tick, name) end
  if retake_at == '0' then call('ZREM', RETAKE, name) else call('ZADD', RETAKE, retake_at, name) end
end
