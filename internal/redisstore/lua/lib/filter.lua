-- Applies a query's filter, so that the records of other messages never leave Redis. It may pass
-- a message too many, since search/filter.go has the last word, but never one too few.
-- settings: ten, as read_filter has them. Text is empty where any will do.
-- uses:     record

local find = string.find

local id_prefix, order_key, search, key_field, tag_field, reason_field
local due_from, due_until, created_from, created_until
-- needs_record is set if the filter tests what only a record has, and needs_keys if it searches the keys.
local needs_record, needs_keys

-- read_filter takes the settings from a place in ARGV, and returns the place after them.
-- The order key comes after a zero byte, and a field as it stands in a record.
local function read_filter(at)
  id_prefix, order_key, search, key_field, tag_field, reason_field = unpack(ARGV, at, at + 5)
  due_from, due_until = tonumber(ARGV[at + 6]), tonumber(ARGV[at + 7])
  created_from, created_until = tonumber(ARGV[at + 8]), tonumber(ARGV[at + 9])
  needs_record = key_field ~= '' or tag_field ~= '' or reason_field ~= ''
    or due_from > 0 or due_until < NEVER or created_from > 0 or created_until < NEVER
  needs_keys = search ~= ''
  return at + 10
end

-- Keys or a source id add 256 bytes to the size in a member's class byte, so a smaller message has neither.
local function may_have_keys(member) return byte(member, 7) % 128 > 8 end

-- The Protocol Buffers tags of the fields that come first in a record. The last two have a second byte, of 1.
local BODY, TAG, KEY, COMPRESSED_BODY, SOURCE_ID = 10, 18, 26, 130, 162

-- a_key_has searches the keys and the source id.
local function a_key_has(record, text)
  local at = 40 + byte(record, 39)
  while true do
    local field = byte(record, at)
    if field == COMPRESSED_BODY or field == SOURCE_ID then
      at = at + 1
    elseif field ~= BODY and field ~= TAG and field ~= KEY then
      return false
    end
    local length, high = byte(record, at + 1, at + 2)
    if not high then return false end
    at = at + 2
    if length >= 128 then length, at = length - 128 + high * 128, at + 1 end
    if (field == KEY or field == SOURCE_ID) and find(sub(record, at, at + length - 1), text, 1, true) then return true end
    at = at + length
  end
end

local function is_between(time, from, to) return from <= time and time < to end

local function member_passes(member)
  if id_prefix ~= '' and sub(member, 8, 7 + #id_prefix) ~= id_prefix then return false end
  if key_field ~= '' and not may_have_keys(member) then return false end
  if order_key == '' then return true end
  if order_key == '\0' then return not is_keyed(member) end
  return is_keyed(member) and key_of(member) == sub(order_key, 2)
end

local function record_passes(record)
  return find(record, key_field, 1, true) and find(record, tag_field, 1, true) and find(record, reason_field, 1, true)
    and is_between(due_of(record), due_from, due_until) and is_between(u48_at(record, 17), created_from, created_until)
end

-- filter_members returns whether each member passes, by its place. It reads a record only if
-- the member can't tell, and stops short once those may come to more than max_bytes.
-- It looks at two at least, since the first may be where the last run ended.
local function filter_members(members, max_bytes)
  local passes, refs, places, lacks_text = {}, {}, {}, {}
  for i = 1, #members do
    local member = members[i]
    local passing = member_passes(member)
    local lacking = passing and needs_keys and not find(member, search, 8, true)
    if lacking then passing = may_have_keys(member) end
    if passing and (needs_record or lacking) then
      max_bytes = max_bytes - math.min(2 ^ (byte(member, 7) % 128), 2 ^ 15)
      if max_bytes < 0 and i > 2 then break end
      local n = #refs + 1
      refs[n], places[n], lacks_text[n] = ref_of(member), i, lacking
    end
    passes[i] = passing
  end
  for n, record in ipairs(call_with('HMGET', RECORDS, refs)) do
    -- One that can't be read is passed on, to be repaired or reported.
    if readable(record) and (lacks_text[n] and not a_key_has(record, search) or needs_record and not record_passes(record)) then
      passes[places[n]] = false
    end
  end
  return passes
end
