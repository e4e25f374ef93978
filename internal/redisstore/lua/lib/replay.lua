-- Saves a script's reply, for longer than the client retries, so that a replay can return it. A
-- script that changes a message by id needs that: others may have changed the message again since.

local SAVE_REPLY_MS = 30000

local function save_reply()
  local codes = {}
  for i = 2, #reply do codes[i - 1] = type(reply[i]) == 'number' and reply[i] or CHANGED end
  call('SET', SAVED_REPLY, u48(now) .. u48(now_us % 1000) .. char(unpack(codes)), 'PX', SAVE_REPLY_MS)
end

-- A replay ends here, before the script's own file.
local saved = call('GET', SAVED_REPLY)
if saved then return { u48_at(saved, 1) * 1000 + u48_at(saved, 7), byte(saved, 13, -1) } end
