-- Gives a name the lowest number that no other name has, unless it has one already.
-- settings: how many numbers there are
-- item:     the name
-- keys:     the hash of numbers by name
-- answer:   {DONE, the number} | REFUSED (all are taken)

local SLOTS, limit, name = item_keys(1, 1), tonumber(ARGV[2]), ARGV[3]

local known = call('HGET', SLOTS, name)
if known then return answer({ DONE, tonumber(known) }) end

local taken = {}
for _, slot in ipairs(call('HVALS', SLOTS)) do taken[slot] = true end
for slot = 0, limit - 1 do
  if not taken[int(slot)] then
    -- A removal comes first, since a gateway must pass ordinary traffic on while Redis is full.
    call('HDEL', SLOTS, name)
    call('HSET', SLOTS, name, int(slot))
    return answer({ DONE, slot })
  end
end
return answer(REFUSED)
