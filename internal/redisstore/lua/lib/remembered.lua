-- Remembered cancels, which stop later submits of their id.
--
-- REMEMBERED scores each by when it ends. Its member is the id, and then a zero byte and a topic or
-- a pattern, unless it holds on every topic. The patterns in use are also members by themselves,
-- after a zero byte and scored NEVER plus their end, so that a submit knows which ones to try.

local function matches(pattern)
  return string.find(topic, '^' .. string.gsub(string.gsub(pattern, '[^%w*]', '%%%0'), '%*', '.*') .. '$')
end

-- scopes caches what may follow the id in a member that holds on the topic scopes_topic.
local scopes, scopes_topic

-- cancelled_ahead reports whether a cancel of the id is remembered for the script's topic, or with none, for every topic.
local function cancelled_ahead(id)
  if scopes_topic ~= topic then
    scopes, scopes_topic = { '' }, topic
    if topic ~= '' then
      scopes[2] = '\0' .. topic
      for _, pattern in ipairs(call('ZRANGEBYSCORE', REMEMBERED, int(NEVER + now), '+inf')) do
        if matches(sub(pattern, 2)) then scopes[#scopes + 1] = pattern end
      end
    end
  end
  local members = {}
  for i, scope in ipairs(scopes) do members[i] = id .. scope end
  for _, until_ms in ipairs(call('ZMSCORE', REMEMBERED, unpack(members))) do
    if until_ms and to_score(until_ms) > now then return true end
  end
  return false
end

-- remember keeps a member until a time, unless it is kept for longer.
local function remember(member, until_ms)
  call('ZADD', REMEMBERED, 'GT', int(until_ms), member)
  local scope = string.find(member, '\0', 1, true)
  if scope and string.find(member, '*', scope, true) then
    call('ZADD', REMEMBERED, 'GT', int(NEVER + until_ms), sub(member, scope))
  end
end
