-- Counts the messages of each topic that are not due yet, by the step of time in which they will be.
-- settings: the most members to count in one set, or 0 for all
-- item:     the start, the length of a step, how many steps
-- keys:     the topic's due set
-- answer:   {DONE or LIMITED (it stopped at the most), step, count, step, count...}.
--           Steps count from 0, and the one after the last has no end.

local max_members = tonumber(ARGV[2])

local function count(key, from, to, room)
  if max_members == 0 then return call('ZCOUNT', key, from, to) end
  return #call('ZRANGEBYSCORE', key, from, to, 'LIMIT', '0', int(room))
end

-- It jumps over empty steps, so a small topic costs little.
local function forecast(key, start, length, steps)
  local found, from, room = { DONE }, now + 1, max_members
  repeat
    local first = call('ZRANGEBYSCORE', key, int(from), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
    if not first then break end
    local step = math.max(0, math.min(floor((to_score(first) - start) / length), steps))
    local till = step < steps and start + (step + 1) * length or NEVER
    local members = count(key, int(from), int(till - 1), room)
    push(found, step, members)
    from, room = till, room - members
    if room == 0 then found[1] = LIMITED end
  until step == steps or room == 0
  return found
end

for item = 1, (#ARGV - 2) / 3 do
  answer(forecast(item_keys(item, 1), tonumber(ARGV[3 * item]), tonumber(ARGV[3 * item + 1]), tonumber(ARGV[3 * item + 2])))
end
return reply
