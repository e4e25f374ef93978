-- Cancels live messages: each is taken out of its set, and leaves a receipt. It takes sections.
-- item:     ref, the record as read, its receipt, whether to cancel it even if it is claimed (1 or 0)
-- answer:   DONE | CHANGED (the record is not as read) | CLAIMED (it is being sent, and stays)
-- uses:     record, topic_index, change, finish, replay

local applied = false
for first, last in sections(2) do
  local members, receipts, all_from_due = {}, {}, true
  for at = first, last, 4 do
    local ref, record = ARGV[at], ARGV[at + 1]
    local code, set, member = CHANGED, nil, nil
    if unchanged(ref, record) then
      code, set, member = DONE, dequeue(ref, record)
      if not set then
        member = member_of(ref, record)
        if ARGV[at + 3] == '1' then supersede(member) else code = CLAIMED end
      end
    end
    if code == DONE then
      members[#members + 1], all_from_due = member, all_from_due and set == DUE
      push(receipts, ref, ARGV[at + 2])
    end
    answer(code)
  end
  if #members > 0 then
    applied = true
    finish(receipts, pack_members(members))
    -- Otherwise the index is at worst early, which costs the poller one empty claim.
    if not all_from_due or call('EXISTS', DUE) == 0 then reindex(true) end
  end
end
if applied then save_reply() end
return reply
