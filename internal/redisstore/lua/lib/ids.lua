-- Chooses the ref under which a message is stored, and keeps the shard's index by id, with which
-- a call can find a message without knowing its topic or order key.
--
-- IDS maps an id to the suffixes that make its refs, each with a newline, for messages
-- and receipts alike. A ref that is just the id needs no entry. An id with too many
-- refs has OVERFLOWED instead, and an entry for each in the sorted set OVERFLOW.
-- uses:     record

local OVERFLOWED, MAX_SUFFIXES = '*', 8

-- qualified returns the ref that a message takes when another topic has its plain one.
local function qualified(ref)
  return ref .. (string.find(ref, '\0', 1, true) and '\0' or '\0\0') .. topic
end

-- choose returns the ref that the topic has or would take, and its record, given those of both refs.
local function choose(ref, plain_record, qualified_record)
  if qualified_record or readable(plain_record) and topic_of(plain_record) ~= topic then
    return qualified(ref), qualified_record
  end
  return ref, plain_record
end

-- locate is choose for a plain ref whose records haven't been read.
local function locate(ref)
  local records = call('HMGET', RECORDS, ref, qualified(ref))
  return choose(ref, records[1], records[2])
end

-- In OVERFLOW, an id's entries sort by topic. There the live ones come first, by order key, and then the receipts, newest first.
local function live_entry(id, of_topic, ref) return id .. '\0' .. of_topic .. '\0L' .. sub(ref, #id + 1) end

local function overflow_entry(id, ref, record)
  if not is_receipt(record) then return live_entry(id, topic_of(record), ref) end
  return id .. '\0' .. topic_of(record) .. '\0R' .. u48(NEVER - 1 - moved_at(record)) .. sub(ref, #id + 1)
end

local function add_to_overflow(id, ref)
  local record = call('HGET', RECORDS, ref)
  if not readable(record) then return end
  call('ZREM', OVERFLOW, live_entry(id, topic_of(record), ref))
  call('ZADD', OVERFLOW, '0', overflow_entry(id, ref, record))
end

-- index_ref enters a ref whose record is stored. It may be there already.
local function index_ref(ref)
  local id_end = string.find(ref, '\0', 1, true)
  if not id_end then return end
  local id, suffix = sub(ref, 1, id_end - 1), sub(ref, id_end) .. '\n'
  if call('HSETNX', IDS, id, suffix) == 1 then return end
  local suffixes = call('HGET', IDS, id)
  if suffixes == OVERFLOWED then return add_to_overflow(id, ref) end
  if string.find('\n' .. suffixes, '\n' .. suffix, 1, true) then return end
  local _, count = string.gsub(suffixes, '\n', '\n')
  if count < MAX_SUFFIXES then return call('HSET', IDS, id, suffixes .. suffix) end
  call('HSET', IDS, id, OVERFLOWED)
  for each in string.gmatch(suffixes .. suffix, '[^\n]+') do add_to_overflow(id, id .. each) end
end

-- unindex_ref takes out a ref whose record is about to be deleted or overwritten.
local function unindex_ref(ref, record)
  local id = id_of(ref)
  local suffixes = id ~= ref and call('HGET', IDS, id)
  if not suffixes then return end
  local rest = suffixes
  if suffixes ~= OVERFLOWED then
    local from, to = string.find('\n' .. suffixes, '\n' .. sub(ref, #id + 1) .. '\n', 1, true)
    if from then rest = sub(suffixes, 1, from - 1) .. sub(suffixes, to) end
  elseif readable(record) then
    call('ZREM', OVERFLOW, overflow_entry(id, ref, record))
    if not call('ZRANGEBYLEX', OVERFLOW, '[' .. id .. '\0', '(' .. id .. '\1', 'LIMIT', '0', '1')[1] then rest = '' end
  end
  if rest == '' then call('HDEL', IDS, id) elseif rest ~= suffixes then call('HSET', IDS, id, rest) end
end
