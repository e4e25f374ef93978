-- Saves a script's reply, for longer than the client retries, so that a replay can return it. A
-- script that changes a message by id needs that: others may have changed the message again since.

local SAVE_REPLY_MS = 30000

local function save_reply()
  local codes = {}
  for i = 2, #reply do codes[i - 1] = type(reply[i]) == 'number' and reply[i] or CHANGED end
  call('SET', SAVED_REPLY, u48(now) .. u48(now_us % 1000) .. char(unpack(codes)), 'PX', SAVE_REPLY_MS)
end

local function saved_reply()
  local kept = call('GET', SAVED_REPLY)
  return kept and { u48_at(kept, 1) * 1000 + u48_at(kept, 7), byte(kept, 13, -1) }
end
