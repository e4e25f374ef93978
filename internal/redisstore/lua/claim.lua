-- Claims a batch of one topic's due messages for the shard's owner: it moves their members from DUE
-- and from the key queues into CLAIMS, and locks their order keys. A replay gets the same claim.
-- item:     owner, the claim's number, most messages, most bytes, whether the first message may exceed
--           those bytes (1 or 0), most untried messages, most retries, how many permits the owner has,
--           the version of the rate limit that those are for
-- answer:   {DONE, next untried time, next retry time, the claim or '', the superseded count (see
--           settle.lua), the size of a message that didn't fit or 0, and a small batch's records}
--           | {LIMITED, next untried time, next retry time, the permits that it needs, the limit's version}
--           | FENCED (the lease is lost)
-- uses:     record, due, controls, topic_index, key_queue

local owner, number = ARGV[2], tonumber(ARGV[3])
local max_count, bytes_left, first_fits = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'
local max_untried, max_retries = tonumber(ARGV[7]), tonumber(ARGV[8])
local permits, permits_version = tonumber(ARGV[9]), tonumber(ARGV[10])
local token = owner .. ':' .. ARGV[3]

local lease = call('HMGET', META, 'owner', 'expires', 'last_claim', 'overtaken')
if lease[1] ~= owner or tonumber(lease[2]) <= now then return answer(FENCED) end

-- Up to this many records go in the answer, since a second round trip would cost more than passing them through Lua.
local MAX_RECORDS = 16
local LOCKED, now_text = int(NEVER), int(now)
local taken, count, locked_queues, unfit_size, last_class, size = {}, 0, {}, 0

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

-- take_from_queues takes a run from each queue with a score in a range. It stops at front,
-- the first due time in DUE: a message submitted with a past time may belong
-- ahead of those in its queue, and must get there first.
local function take_from_queues(from, to, room, front)
  if room <= 0 then return end
  local ready = call('ZRANGEBYSCORE', QUEUES, from, to, 'WITHSCORES', 'LIMIT', '0', int(room))
  local entries, finished = {}, {}
  for at = 1, #ready, 2 do
    local queue, before = ready[at], count
    local run = queue_entries(queue, floor(room / (#ready / 2)))
    for _, entry in ipairs(run) do
      local due = u48_at(entry, #queue + 2)
      if due > front or not take(sub(entry, #queue + 8), byte(entry, #queue + 14)) then break end
      entries[#entries + 1] = entry
      -- A retry goes alone, so that its followers can still be cancelled.
      if count == before + 1 and to_score(ready[at + 1]) > due then break end
    end
    if count > before and is_keyed(taken[count]) then
      push(locked_queues, LOCKED, queue)
    elseif count > before or #run == 0 then
      finished[#finished + 1] = queue
    end
  end
  call_with('ZREM', HELD, entries)
  call_with('ZREM', QUEUES, finished)
end

-- blocked_queues returns, for each of the members' order keys that has a message in flight or held, when its queue opens.
local function blocked_queues(members)
  local queues, blocked = {}, {}
  for _, member in ipairs(members) do
    if is_keyed(member) then queues[#queues + 1] = queue_of(member) end
  end
  for i, opens in ipairs(call_with('ZMSCORE', QUEUES, queues)) do
    if opens then blocked[queues[i]] = to_score(opens) end
  end
  return blocked
end

-- take_from_due takes messages in due order, and moves those of a blocked key into
-- its queue, so that they don't block the front of DUE.
local function take_from_due(has_queues)
  local members = due_members(has_queues and MAX_ITEMS or max_count)
  local blocked = has_queues and blocked_queues(members) or {}
  local passed, followers, opened = #members, {}, {}
  for i = 1, #members do
    local member = members[i]
    local class = byte(member, 7)
    local queue = class >= 128 and queue_of(member)
    if queue and blocked[queue] then
      followers[#followers + 1] = member
    elseif not take(member, class) then
      passed = i - 1
      break
    elseif queue and not opened[queue] then
      opened[queue] = true
      push(locked_queues, LOCKED, queue)
    end
  end
  local entries = {}
  for i, due in ipairs(call_with('ZMSCORE', DUE, followers)) do
    push(entries, '0', held_entry(queue_of(followers[i]), to_score(due), followers[i]))
  end
  if passed > 0 then drop_due(members, passed) end
  call_with('ZADD', HELD, entries)
  -- One with a past time may now stand ahead of a retry, and needn't wait for it.
  for _, member in ipairs(followers) do
    local queue = queue_of(member)
    local opens = blocked[queue]
    if opens and opens > now and opens < NEVER then reopen(queue) end
    blocked[queue] = nil
  end
end

-- ready_count estimates what a claim could take, so that no more permits are taken than are used.
local function ready_count()
  local queues = call('ZCOUNT', QUEUES, '-inf', max_retries > 0 and now_text or '-1')
  local followers = queues > 0 and math.max(call('ZCARD', HELD) - call('ZCARD', QUEUES), 0) or 0
  return math.min(count_due(max_count) + queues + followers, max_count)
end

local claim = call('HGET', CLAIMS, token)
-- A claim whose number is not above the last is a late copy of a request that the owner has given up.
local may_claim = not claim and number > tonumber(lease[3])
local settings = may_claim and control()
if settings and settings.paused then
  may_claim = false
elseif settings and permits > 0 and permits_version == settings.version then
  max_count = math.min(max_count, permits)
elseif settings and ready_count() > 0 then
  local untried, retry = next_times()
  return answer({ LIMITED, untried, retry, ready_count(), settings.version })
end

-- Retries go first, then untried messages that wait in key queues, and then those in DUE.
if may_claim then
  call('HDEL', CLAIMS, token) -- a removal first, for a full Redis
  call('HSET', META, 'last_claim', ARGV[3])
  local has_queues = call('EXISTS', QUEUES) == 1
  local first_queue = has_queues and first_score(QUEUES) or NEVER
  local front = first_queue <= now and first_score(DUE)
  -- When two kinds of message are ready, each gets half of what is left. They take turns at the remainder.
  local function room_for(has_rival) return has_rival and floor((max_count - count + number % 2) / 2) or max_count - count end
  if front then take_from_queues('0', now_text, math.min(max_retries, room_for(max_untried > 0 and (front <= now or first_queue < 0))), front) end
  max_count = math.min(max_count, count + max_untried)
  if first_queue < 0 then take_from_queues('-inf', '-1', room_for(front <= now), front) end
  take_from_due(has_queues)
  if count > 0 then
    -- In one join, since Lua hashes each string that it makes.
    local first = taken[1]
    taken[1], taken[count + 1] = u48(count) .. char(#topic) .. topic .. first, ''
    claim = table.concat(taken, '\n')
    taken[1], taken[count + 1] = first, nil
    call('HSET', CLAIMS, token, claim)
    call('HINCRBY', SENDING, topic, int(count))
    call_with('ZADD', QUEUES, locked_queues)
  end
end

local untried, retry = reindex(may_claim)
local outcome = { DONE, untried, retry, claim or '', tonumber(lease[4]) or 0, unfit_size }
if count <= MAX_RECORDS then
  for i = 1, count do taken[i] = ref_of(taken[i]) end
  for _, record in ipairs(call_with('HMGET', RECORDS, taken)) do outcome[#outcome + 1] = record or '' end
end
return answer(outcome)
