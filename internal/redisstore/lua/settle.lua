-- Ends the attempts on some or all of a claim's messages: ack, retry, bury or release.
-- item:   owner, token, how many messages the claim has now, what is left of it after ('' for nothing),
--         the overtaken count when it was claimed, the packed members to ack,
--         the number of acks, the number of lanes that this frees; and then
--         ref and receipt for each ack, the lanes, and action, member and record for each other message
-- answer: FENCED | CHANGED (the claim is not as expected) | {DONE, next untried time, next retry time}
-- uses:   record, due, index, lane, finish

local owner, token, count, rest, overtaken = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]
local acked, first_ack = ARGV[7], 10
local first_lane = first_ack + 2 * tonumber(ARGV[8])
local first_other = first_lane + tonumber(ARGV[9])
local rest_count = rest == '' and 0 or u48_at(rest, 1)

-- A lease that has run out still settles until someone takes it over: that saves repeats.
local lease = call('HMGET', META, 'owner', 'overtaken', FINISHING .. owner)
if lease[1] ~= owner and not lease[3] then
  answer(FENCED)
  return reply
end

-- superseded reports whether a replace or a forced cancel has taken the
-- message's place, and removes its mark. Nearly always there has been none, and no record is read.
local may_be_superseded = (lease[2] or '0') ~= overtaken
local function superseded(action, member)
  if not may_be_superseded then return false end
  if call('HDEL', META, OVERTAKEN .. member) == 1 then return true end
  -- A record that was lost, and whose id may be in use again, leaves no mark.
  local ref = ref_of(member)
  local record = call('HGET', RECORDS, ref)
  if not readable(record) then return not record and action ~= 'bury damaged' end
  return is_receipt(record) or member_of(ref, record) ~= member
end

local function ack()
  local receipts = { unpack(ARGV, first_ack, first_lane - 1) }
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
  local retried, entries, own_lanes = {}, {}, {}
  for at = first_other, #ARGV, 3 do
    local action, member, record = ARGV[at], ARGV[at + 1], ARGV[at + 2]
    if superseded(action, member) or action == 'drop' then -- in this order, so that a drop's mark goes too
      -- The message that has its id now is left untouched.
    elseif action == 'bury' or action == 'bury damaged' then
      bury(ref_of(member), record)
    else
      local lane = lane_of(member)
      if action == 'retry' then push(retried, ref_of(member), record) end
      push(entries, '0', held_entry(lane, due_of(record), member))
      if not is_keyed(member) then push(own_lanes, int(lane_score(record)), lane) end
    end
  end
  call_with('HSET', RECORDS, retried)
  call_with('ZADD', HELD, entries)
  call_with('ZADD', LANES, own_lanes)
end

local function free_lanes()
  local freed = { unpack(ARGV, first_lane, first_other - 1) }
  if #freed > 0 and call('EXISTS', HELD) == 1 then
    for _, lane in ipairs(freed) do reopen(lane) end
  else
    call_with('ZREM', LANES, freed)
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
  free_lanes()
elseif stored_count ~= rest_count then -- else this is a replay
  answer(CHANGED)
  return reply
end

local untried, retry = reindex(stored_count == count)
-- After a hand-over, what this frees is the new owner's to claim.
if lease[1] ~= owner and math.min(untried, retry) < NEVER then wake(math.min(untried, retry)) end
answer({ DONE, untried, retry })
return reply
