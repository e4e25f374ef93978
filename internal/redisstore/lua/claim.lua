-- Moves a batch of due messages of one topic into a claim. It reads no record:
-- a member says all that it needs.
-- item:   owner, the claim's number, most messages, most bytes, whether the first message may exceed those (1 or 0),
--         most untried messages, most retries, how many permits it has, the version of the limit that they were drawn under
-- answer: FENCED | {DONE, the claim or '', next untried time, next retry time, the overtaken count,
--           the size of a message that didn't fit or 0, and a small batch's records}
--         | {LIMITED, next untried time, next retry time, the permits that it needs, the limit's version}
-- A replay gets the claim that its first run made.
-- uses:   record, due, controls, index, lane

local owner, number = ARGV[2], tonumber(ARGV[3])
local max_count, bytes_left, first_fits = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'
local max_untried, max_retries = tonumber(ARGV[7]), tonumber(ARGV[8])
local permits, permits_version = tonumber(ARGV[9]), tonumber(ARGV[10])
local token = owner .. ':' .. ARGV[3]

local lease = call('HMGET', META, 'owner', 'expires', 'last_claim', 'overtaken')
if lease[1] ~= owner or tonumber(lease[2]) <= now then
  answer(FENCED)
  return reply
end

-- For so few, a second round trip would cost more than passing their records through Lua.
local MAX_RECORDS = 16
local SHUT, now_text = int(NEVER), int(now)
local taken, count, sending_lanes, unfit_size, last_class, size = {}, 0, {}, 0

-- take adds a member to the batch if it fits.
local function take(member, class)
  if class ~= last_class then last_class, size = class, 2 ^ (class % 128) end
  if count == max_count then return false end
  if size > bytes_left and (count > 0 or not first_fits) then
    unfit_size = size
    return false
  end
  count, bytes_left = count + 1, bytes_left - size
  taken[count] = member
  return true
end

-- take_lanes takes a run from each lane with a score in a range. It stops at front,
-- the first fresh due time: a message submitted with a past time may belong
-- ahead of those in its lane, and must get there first.
local function take_lanes(from, to, room, front)
  if room <= 0 then return end
  local ready = call('ZRANGEBYSCORE', LANES, from, to, 'WITHSCORES', 'LIMIT', '0', int(room))
  local entries, finished = {}, {}
  for at = 1, #ready, 2 do
    local lane, before = ready[at], count
    local run = lane_entries(lane, floor(room / (#ready / 2)))
    for _, entry in ipairs(run) do
      local due = u48_at(entry, #lane + 2)
      if due > front or not take(sub(entry, #lane + 8), byte(entry, #lane + 14)) then break end
      entries[#entries + 1] = entry
      -- A retry goes alone, so that its followers can still be cancelled.
      if count == before + 1 and to_score(ready[at + 1]) > due then break end
    end
    if count > before and is_keyed(taken[count]) then
      push(sending_lanes, SHUT, lane)
    elseif count > before or #run == 0 then
      finished[#finished + 1] = lane
    end
  end
  call_with('ZREM', HELD, entries)
  call_with('ZREM', LANES, finished)
end

-- blocked_lanes returns, for each of the members' order keys that has a message in flight or held, when its lane opens.
local function blocked_lanes(members)
  local lanes, blocked = {}, {}
  for _, member in ipairs(members) do
    if is_keyed(member) then lanes[#lanes + 1] = lane_of(member) end
  end
  for i, opens in ipairs(call_with('ZMSCORE', LANES, lanes)) do
    if opens then blocked[lanes[i]] = to_score(opens) end
  end
  return blocked
end

-- take_fresh takes messages in due order, and moves those of a blocked key into
-- its lane, so that they don't fill the lowest ranks.
local function take_fresh(has_lanes)
  local members = due_members(has_lanes and MAX_ITEMS or max_count)
  local blocked = has_lanes and blocked_lanes(members) or {}
  local passed, followers, opened = #members, {}, {}
  for i = 1, #members do
    local member = members[i]
    local class = byte(member, 7)
    local lane = class >= 128 and lane_of(member)
    if lane and blocked[lane] then
      followers[#followers + 1] = member
    elseif not take(member, class) then
      passed = i - 1
      break
    elseif lane and not opened[lane] then
      opened[lane] = true
      push(sending_lanes, SHUT, lane)
    end
  end
  local entries = {}
  for i, due in ipairs(call_with('ZMSCORE', DUE, followers)) do
    push(entries, '0', held_entry(lane_of(followers[i]), to_score(due), followers[i]))
  end
  if passed > 0 then drop_due(members, passed) end
  call_with('ZADD', HELD, entries)
  -- One with a past time may now stand ahead of a retry, and needn't wait for it.
  for _, member in ipairs(followers) do
    local lane = lane_of(member)
    local opens = blocked[lane]
    if opens and opens > now and opens < NEVER then reopen(lane) end
    blocked[lane] = nil
  end
end

-- ready_count estimates what a claim could take, so that no more permits are drawn than are used.
local function ready_count()
  local lanes = call('ZCOUNT', LANES, '-inf', max_retries > 0 and now_text or '-1')
  local followers = lanes > 0 and math.max(call('ZCARD', HELD) - call('ZCARD', LANES), 0) or 0
  return math.min(count_due(max_count) + lanes + followers, max_count)
end

local claim = call('HGET', CLAIMS, token)
-- A lower number is a stray copy of a request that the owner has left behind.
local may_claim = not claim and number > tonumber(lease[3])
local held_back = may_claim and control()
if held_back and held_back.paused then
  may_claim = false
elseif held_back and permits > 0 and permits_version == held_back.version then
  max_count = math.min(max_count, permits)
elseif held_back and ready_count() > 0 then
  local untried, retry = next_times()
  answer({ LIMITED, untried, retry, ready_count(), held_back.version })
  return reply
end

if may_claim then
  call('HDEL', CLAIMS, token) -- a removal first, for a full Redis
  call('HSET', META, 'last_claim', ARGV[3])
  local has_lanes = call('EXISTS', LANES) == 1
  local first_lane = has_lanes and first_score(LANES) or NEVER
  local front = first_lane <= now and first_score(DUE)
  -- Two kinds of message that are ready share what is left of the batch, and take turns at an odd place.
  local function share(has_rival) return has_rival and floor((max_count - count + number % 2) / 2) or max_count - count end
  if front then take_lanes('0', now_text, math.min(max_retries, share(max_untried > 0 and (front <= now or first_lane < 0))), front) end
  max_count = math.min(max_count, count + max_untried)
  if first_lane < 0 then take_lanes('-inf', '-1', share(front <= now), front) end
  take_fresh(has_lanes)
  if count > 0 then
    -- In one join, since Lua hashes each string that it makes.
    local first = taken[1]
    taken[1], taken[count + 1] = u48(count) .. char(#topic) .. topic .. first, ''
    claim = table.concat(taken, '\n')
    taken[1], taken[count + 1] = first, nil
    call('HSET', CLAIMS, token, claim)
    call('HINCRBY', SENDING, topic, int(count))
    call_with('ZADD', LANES, sending_lanes)
  end
end

local untried, retry = reindex(may_claim)
local outcome = { DONE, claim or '', untried, retry, tonumber(lease[4]) or 0, unfit_size }
if count <= MAX_RECORDS then
  for i = 1, count do taken[i] = ref_of(taken[i]) end
  for _, record in ipairs(call_with('HMGET', RECORDS, taken)) do outcome[#outcome + 1] = record or '' end
end
answer(outcome)
return reply
