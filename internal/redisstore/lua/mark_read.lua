-- Moves a source's mark forward, never back, and answers with where it was.
-- item:     the source's name, and the new mark's time and position
-- keys:     the hash of marks by source
-- answer:   {DONE, the time, the position}, which are zeros if it had no mark

local MARKS, name, ms, position = item_keys(1, 1), ARGV[2], ARGV[3], ARGV[4]

local old_ms, old_position = string.match(call('HGET', MARKS, name) or '', '^(%d+) (%d+)$')
old_ms, old_position = tonumber(old_ms or 0), tonumber(old_position or 0)
if tonumber(ms) > old_ms or tonumber(ms) == old_ms and tonumber(position) > old_position then
  -- A removal comes first, since a relay must apply cancels while Redis is full.
  call('HDEL', MARKS, name)
  call('HSET', MARKS, name, ms .. ' ' .. position)
end
return answer({ DONE, old_ms, old_position })
