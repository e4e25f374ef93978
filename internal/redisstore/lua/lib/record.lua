-- Reads the header of a record, and the parts of a member. The offsets are those of
-- record/codec.go and record/ref.go, counted from 1.

local function readable(record)
  if not record or #record <= 38 then return false end
  local magic, version = byte(record, 1, 2)
  return magic == 209 and (version == 2 or version == 1)
end

local function is_newer(record) return #record > 1 and byte(record) == 209 and byte(record, 2) > 2 end
local function topic_of(record) return sub(record, 40, 39 + byte(record, 39)) end
local function state_of(record) return byte(record, 3) end
local function is_receipt(record) return state_of(record) >= STATE_DELIVERED end
local function due_of(record) return u48_at(record, 11) end
local function moved_at(record) return u48_at(record, 23) end
local function next_attempt_of(record) return math.max(due_of(record), moved_at(record)) end
local function member_of(ref, record) return sub(record, 5, 10) .. sub(record, 4, 4) .. ref end

local function ref_of(member) return sub(member, 8) end
local function is_keyed(member) return byte(member, 7) >= 128 end
local function id_of(ref) return sub(ref, 1, (string.find(ref, '\0', 1, true) or 0) - 1) end

local function key_of(member)
  local from = string.find(member, '\0', 8, true) + 1
  return sub(member, from, (string.find(member, '\0', from, true) or 0) - 1)
end

local function unpack_members(packed, at)
  local members = {}
  while at <= #packed do
    local stop = string.find(packed, '\n', at + 7, true)
    members[#members + 1] = sub(packed, at, stop - 1)
    at = stop + 1
  end
  return members
end

local function pack_members(members) return table.concat(members, '\n') .. '\n' end

-- is_claimed reads the shard's claims, which grow with what is in flight, not with the backlog.
local function is_claimed(ref, record)
  if not readable(record) or state_of(record) ~= STATE_SCHEDULED or due_of(record) > now then return false end
  if not claimed then
    claimed = {}
    for _, claim in ipairs(call('HVALS', CLAIMS)) do
      for _, member in ipairs(unpack_members(claim, 8 + byte(claim, 7))) do claimed[member] = true end
    end
  end
  return claimed[member_of(ref, record)] or false
end
