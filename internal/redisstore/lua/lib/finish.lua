-- Ends messages: as receipts, or as dead letters.
-- uses:     record, ids

-- drop_extras deletes what only a live message needs beside its record.
local function drop_extras(refs)
  if call('EXISTS', BODIES) == 1 then call_with('HDEL', BODIES, refs) end
  if call('EXISTS', DEADLINES) == 1 then call_with('ZREM', DEADLINES, refs) end
end

-- finish_in_overflow turns live entries of OVERFLOW into receipts' entries. IDS needs no such change.
local function finish_in_overflow(receipts)
  local ids = {}
  for at = 1, #receipts, 2 do ids[#ids + 1] = id_of(receipts[at]) end
  for i, suffixes in ipairs(call_with('HMGET', IDS, ids)) do
    local id, ref, receipt = ids[i], receipts[2 * i - 1], receipts[2 * i]
    if suffixes == OVERFLOWED and ref ~= id then
      call('ZADD', OVERFLOW, '0', overflow_entry(id, ref, receipt))
      call('ZREM', OVERFLOW, live_entry(id, topic, ref))
    end
  end
end

-- finish puts receipts, given as ref and record in turn, in the place of
-- dequeued messages, and logs their members, joined by newlines, for sweep.lua. Plain
-- messages need no loop in Lua, which would cost more than the commands do.
local function finish(receipts, packed)
  if #receipts == 0 then return end
  if call('EXISTS', BODIES, DEADLINES, OVERFLOW) > 0 then
    local refs = {}
    for at = 1, #receipts, 2 do refs[#refs + 1] = receipts[at] end
    drop_extras(refs)
    if call('EXISTS', OVERFLOW) == 1 then finish_in_overflow(receipts) end
  end
  call_with('HSET', RECORDS, receipts)
  call('RPUSH', RECEIPTS, u48(now) .. packed)
end

-- bury makes a dequeued message a dead letter.
local function bury(ref, record)
  local member = member_of(ref, record)
  call('ZREM', DEADLINES, ref)
  call('HSET', RECORDS, ref, record)
  index_ref(ref) -- A lost record may have taken its entry with it.
  call('ZADD', DEAD, due_of(record), member)
  call('ZADD', BURIED, now, ref)
end
