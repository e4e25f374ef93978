-- Stores each message in the place of whatever has its id and order key on its topic.
-- settings: whether the topic's quota allows a new message (1 or 0)
-- item:     the five arguments of enqueue
-- answer:   DONE (nothing live had the id) | REPLACED | CHANGED (ask again) | REFUSED (past the quota)
--           | {EXISTS, the stored record}, which can't be read, and stays
-- uses:     record, ids, topic_index, change, enqueue, finish, replay

-- A write that can add data comes first, so that a full Redis refuses the script whole.
call('HINCRBY', META, 'seq', 0)

local applied = false
local function replace(at)
  local ref, old = locate(ARGV[at])
  if old and not readable(old) then return { EXISTS, old } end
  local live = old and not is_receipt(old)
  if not live and ARGV[2] == '0' then return REFUSED end
  if live then
    if not dequeue(ref, old) then supersede(member_of(ref, old)) end
    drop_extras({ ref })
  elseif old then
    unindex_ref(ref, old)
  end
  ARGV[at], applied = ref, true
  enqueue({ at }, 1)
  return live and REPLACED or DONE
end

for at = 3, #ARGV, 5 do answer(replace(at)) end
if applied then
  reindex()
  save_reply()
end
return reply
