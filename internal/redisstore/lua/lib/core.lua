-- Shared by every script: the keys, the clock and the reply. docs/storage.md
-- describes the format. A file names the other libraries that it needs on a "uses" line:
-- Redis defines a script's functions again for each run, so unused ones cost time.
--
-- A script takes the KEYS of one shard and topic, and the topic as ARGV[1]. Most
-- then take some settings and up to 256 items, which can bring keys of their own.
-- Those that callers wait for one message at a time take several shards and topics:
-- see sections. All reply {now in µs, answer...}, where an answer is a code or {code, value...}.
--
-- Rules:
-- * The client sends a script again when its reply is lost, so a second run must do no harm.
-- * A full Redis refuses a script only if its first write can add data. So what
--   drains a backlog removes something first, and what adds to one doesn't.
-- * Lua prints only 14 digits of a number, and compares strings by locale.
--   Join no number to a string, and order no strings here.

local KEYS, ARGV, unpack, tonumber = KEYS, ARGV, unpack, tonumber -- Globals are slower.

local KEPT, RECORDS, CLAIMS, META, DUE, LANES, TOPICS, BODIES, IDS, DEADLINES, REMEMBERED, CROWDS,
  HELD, DEAD, BURIED, RECEIPTS, SENDING, CONTROLS = unpack(KEYS, 1, 18)
local topic = ARGV[1]
-- claimed has the members of the shard's claims, once is_claimed has read them.
local claimed
-- seen has the refs that this run's earlier items have named.
local seen = {}

-- sections steps through a run that has several shards or topics, and so shares the
-- cost of starting a script among them. Each step sets the keys and the topic, and
-- gives the places of its items' first and last arguments. ARGV[1] is how many
-- of the keys a section brings. From at on, each is its topic, how many arguments follow, and those.
local function sections(at)
  local key, keys = 2, tonumber(ARGV[1])
  return function()
    if at > #ARGV then return nil end
    RECORDS, CLAIMS, META, DUE, LANES, TOPICS, BODIES, IDS, DEADLINES, REMEMBERED, CROWDS,
      HELD, DEAD, BURIED, RECEIPTS, SENDING, CONTROLS = unpack(KEYS, key, key + keys - 1)
    local first = at + 2
    topic, claimed, key, at = ARGV[at], nil, key + keys, first + ARGV[at + 1]
    return first, at - 1
  end
end

-- item_keys returns the keys of an item, counted from 1, where each item brings so many.
local function item_keys(item, each) return unpack(KEYS, 19 + (item - 1) * each, 18 + item * each) end

local DONE, CHANGED, CLAIMED, EXISTS, CANCELLED_AHEAD, REPLACED, FENCED, REFUSED, LIMITED = 0, 1, 2, 3, 4, 5, 6, 7, 8
local STATE_SCHEDULED, STATE_DEAD, STATE_DELIVERED, STATE_CANCELLED = 0, 1, 2, 3
local NEVER = 2 ^ 48
local MAX_ITEMS = 256
-- With an owner after it, the field of META that says until when a former owner may settle its claims.
local FINISHING = 'finishing:'
-- With a member after it, the field of META that marks a claimed message as replaced or cancelled.
local OVERTAKEN = 'overtaken:'

local call, byte, char, sub, floor = redis.call, string.byte, string.char, string.sub, math.floor

-- Redis is slow to print a number that a command is given, so what runs often passes text.
local format = string.format
local function int(n) return format('%d', n) end

local clock = call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now = floor(now_us / 1000)
-- A delay counts from the end of this millisecond, so that no fraction of it is cut off.
local accepted_at = math.ceil(now_us / 1000)

-- Remainders are quicker than calls of floor.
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
local function answer(value) reply[#reply + 1] = value end
