-- Every script starts with this file, which gives it its keys, the clock and its reply.
-- docs/reference/storage-format.md describes the data, and what a ref, a member and a record are.
--
-- A script's header has these lines:
--   settings  arguments that come once, after the topic in ARGV[1]
--   item      the arguments of one item of work, such as one message; a run may have up to 256
--   keys      any that it takes after those below
--   answer    what it replies for each item: a code, or {code, value...}
--   uses      the files in lib that it needs. Redis defines a script's functions again for
--             each run, so unused ones would cost time.
-- The whole reply is {now in µs, answer...}. A run is for one shard and topic, unless the
-- header says that it takes sections.
--
-- Rules:
-- * The client sends a script again when its reply is lost, so such a replay must do no harm.
-- * A full Redis refuses a script only if its first write can add data. So what
--   drains a backlog removes something first, and what adds to one doesn't.
-- * Lua prints only 14 digits of a number, and compares strings by locale.
--   Join no number to a string, and order no strings here.

local KEYS, ARGV, unpack, tonumber = KEYS, ARGV, unpack, tonumber -- Globals are slower.

-- A live message has a record in RECORDS, and a member in just one of these: DUE (waiting for its
-- time), HELD (waiting in one of the QUEUES: see key_queue.lua), CLAIMS (being sent), or DEAD.
-- The rest are large BODIES, the lease and counters in META, pauses and rate limits in CONTROLS,
-- REMEMBERED cancels, and indexes: of TOPICS by next due time, of IDS and their OVERFLOW, of
-- DEADLINES, of when dead letters were BURIED, of RECEIPTS by age, and of how many are SENDING.
local SAVED_REPLY, RECORDS, CLAIMS, META, DUE, QUEUES, TOPICS, BODIES, IDS, DEADLINES, REMEMBERED, OVERFLOW,
  HELD, DEAD, BURIED, RECEIPTS, SENDING, CONTROLS = unpack(KEYS, 1, 18)
local topic = ARGV[1]
-- claimed has the members of the shard's claims, once is_claimed has read them.
local claimed
-- seen has the refs that this run's earlier items have named.
local seen = {}

-- A section is the items of one shard and topic. A run with several shares the cost of starting
-- a script among them. ARGV[1] is then how many of the keys above each section brings. From
-- ARGV[at] on, each section is its topic, how many arguments follow, and those. This iterator sets
-- the keys and the topic for each in turn, and gives the indexes of its first and last arguments.
local function sections(at)
  local key, keys = 2, tonumber(ARGV[1])
  return function()
    if at > #ARGV then return nil end
    RECORDS, CLAIMS, META, DUE, QUEUES, TOPICS, BODIES, IDS, DEADLINES, REMEMBERED, OVERFLOW,
      HELD, DEAD, BURIED, RECEIPTS, SENDING, CONTROLS = unpack(KEYS, key, key + keys - 1)
    local first = at + 2
    topic, claimed, key, at = ARGV[at], nil, key + keys, first + ARGV[at + 1]
    return first, at - 1
  end
end

-- item_keys returns the keys of an item, counted from 1, given how many each item brings.
local function item_keys(item, each) return unpack(KEYS, 19 + (item - 1) * each, 18 + item * each) end

local DONE, CHANGED, CLAIMED, EXISTS, CANCELLED_AHEAD, REPLACED, FENCED, REFUSED, LIMITED, ELSEWHERE = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
local STATE_SCHEDULED, STATE_DEAD, STATE_DELIVERED, STATE_CANCELLED = 0, 1, 2, 3
local NEVER = 2 ^ 48
local MAX_ITEMS = 256
-- With an owner after it, the field of META that says until when a former owner may settle its claims.
local DRAINING = 'finishing:'
-- With a member after it, the field of META that marks a claimed message as replaced or cancelled.
local SUPERSEDED = 'overtaken:'

local call, byte, char, sub, floor = redis.call, string.byte, string.char, string.sub, math.floor

-- Redis is slow to print a number that a command is given, so what runs often passes text.
local format = string.format
local function int(n) return format('%d', n) end

local clock = call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now = floor(now_us / 1000)
-- A delay counts from the end of this millisecond, so that no fraction of it is cut off.
local accepted_at = math.ceil(now_us / 1000)

-- u48 encodes a time or a sequence number as 6 bytes. Remainders are quicker than calls of floor.
local function u48(n)
  local e, d, c, b, a = n % 2 ^ 40, n % 2 ^ 32, n % 2 ^ 24, n % 2 ^ 16, n % 2 ^ 8
  return char((n - e) / 2 ^ 40, (e - d) / 2 ^ 32, (d - c) / 2 ^ 24, (c - b) / 2 ^ 16, (b - a) / 2 ^ 8, a)
end

local function u48_at(text, at)
  local a, b, c, d, e, f = byte(text, at, at + 5)
  return ((((a * 256 + b) * 256 + c) * 256 + d) * 256 + e) * 256 + f
end

-- miniredis writes a round score as 2e+12, which its Lua reads only as 2.0e+12.
local function to_score(text)
  return tonumber(text) or tonumber((string.gsub(text, 'e', '.0e')))
end

local function call_with(command, key, values)
  if #values > 0 then return call(command, key, unpack(values)) end
  return {}
end

local function push(list, a, b)
  local n = #list
  list[n + 1], list[n + 2] = a, b
  return list
end

local reply = { now_us }
-- answer adds one item's answer, and returns the reply, for a script that ends there.
local function answer(value)
  reply[#reply + 1] = value
  return reply
end
