-- Accepts each message, in the place of whatever has its id on its topic.
-- settings: whether there is room for new messages (1 or 0)
-- item:   as schedule takes it
-- answer: DONE | REPLACED | CHANGED (ask again) | REFUSED (no room) | {EXISTS, the stored record}, which is unreadable
-- uses:   record, ids, index, change, enqueue, finish, replay

local earlier = kept_reply()
if earlier then return earlier end

-- A write that can add data comes first, so that a full Redis refuses the script whole.
call('HINCRBY', META, 'seq', 0)

local applied = false
local function replace(at)
  local ref, old = locate(ARGV[at])
  if old and not readable(old) then return { EXISTS, old } end
  local live = old and not is_receipt(old)
  if not live and ARGV[2] == '0' then return REFUSED end
  if live then
    if not unlink(ref, old) then overtake(member_of(ref, old)) end
    drop_extras({ ref })
  elseif old then
    unindex_ref(ref, old)
  end
  ARGV[at], applied = ref, true
  schedule({ at }, 1)
  return live and REPLACED or DONE
end

for at = 3, #ARGV, 5 do answer(replace(at)) end
if applied then
  reindex()
  keep_reply()
end
return reply
