-- Writes the outcomes of some or all of a claim's messages, and unlocks their order keys.
-- item:     owner, the claim's token, how many messages it has now, the claim that is left after ('' for none),
--           the shard's count of superseded messages at the time of the claim, the acked members joined
--           by newlines, the number of acks, the number of order keys to unlock; and then ref and receipt
--           for each ack, those order keys, and action, member and record for each other message:
--             retry, release       hold it in its key queue; for a release the record is only its header
--             bury, bury corrupt   make it a dead letter
--             drop                 only take it out of the claim, since its record is another message's
-- answer:   {DONE, next untried time, next retry time} | FENCED (the lease is lost) | CHANGED (the claim is not as expected)
-- uses:     record, due, topic_index, key_queue, finish

local owner, token, count, rest, superseded_count = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]
local acked, first_ack = ARGV[7], 10
local first_queue = first_ack + 2 * tonumber(ARGV[8])
local first_other = first_queue + tonumber(ARGV[9])
local rest_count = rest == '' and 0 or u48_at(rest, 1)

-- A lease that has run out still settles until someone takes it over: that saves repeats.
local lease = call('HMGET', META, 'owner', 'overtaken', DRAINING .. owner)
if lease[1] ~= owner and not lease[3] then return answer(FENCED) end

-- superseded reports whether a replace or a forced cancel has taken the
-- message's place, and removes its mark. Nearly always there has been none, and no record is read.
local may_be_superseded = (lease[2] or '0') ~= superseded_count
local function superseded(action, member)
  if not may_be_superseded then return false end
  if call('HDEL', META, SUPERSEDED .. member) == 1 then return true end
  -- A record that was lost, and whose id may be in use again, leaves no mark.
  local ref = ref_of(member)
  local record = call('HGET', RECORDS, ref)
  if not readable(record) then return not record and action ~= 'bury corrupt' end
  return is_receipt(record) or member_of(ref, record) ~= member
end

local function ack()
  local receipts = { unpack(ARGV, first_ack, first_queue - 1) }
  if not may_be_superseded then return finish(receipts, acked) end
  local members, kept = {}, {}
  for i, member in ipairs(unpack_members(acked, 1)) do
    if not superseded('ack', member) then
      members[#members + 1] = member
      push(kept, receipts[2 * i - 1], receipts[2 * i])
    end
  end
  finish(kept, pack_members(members))
end

local function hold_or_bury()
  local retried, entries, own_queues = {}, {}, {}
  for at = first_other, #ARGV, 3 do
    local action, member, record = ARGV[at], ARGV[at + 1], ARGV[at + 2]
    if superseded(action, member) or action == 'drop' then -- in this order, so that a drop's mark goes too
      -- The message that has its id now is left untouched.
    elseif action == 'bury' or action == 'bury corrupt' then
      bury(ref_of(member), record)
    else
      local queue = queue_of(member)
      if action == 'retry' then push(retried, ref_of(member), record) end
      push(entries, '0', held_entry(queue, due_of(record), member))
      if not is_keyed(member) then push(own_queues, int(queue_score(record)), queue) end
    end
  end
  call_with('HSET', RECORDS, retried)
  call_with('ZADD', HELD, entries)
  call_with('ZADD', QUEUES, own_queues)
end

local function unlock_queues()
  local freed = { unpack(ARGV, first_queue, first_other - 1) }
  if #freed > 0 and call('EXISTS', HELD) == 1 then
    for _, queue in ipairs(freed) do reopen(queue) end
  else
    call_with('ZREM', QUEUES, freed)
  end
end

local claim = call('HGET', CLAIMS, token)
local stored_count = claim and u48_at(claim, 1) or 0
if stored_count == count then
  call('HDEL', CLAIMS, token) -- a removal first, for a full Redis
  if rest ~= '' then call('HSET', CLAIMS, token, rest) end
  if call('HINCRBY', SENDING, topic, int(rest_count - count)) <= 0 then call('HDEL', SENDING, topic) end
  ack()
  hold_or_bury()
  unlock_queues()
elseif stored_count ~= rest_count then -- else this is a replay
  return answer(CHANGED)
end

local untried, retry = reindex(stored_count == count)
-- After a hand-over, what this frees is the new owner's to claim.
if lease[1] ~= owner and math.min(untried, retry) < NEVER then wake(math.min(untried, retry)) end
return answer({ DONE, untried, retry })
