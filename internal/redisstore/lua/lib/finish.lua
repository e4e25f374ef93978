-- How a message ends: as a receipt, or as a dead letter.
-- uses: record, ids

-- drop_extras deletes what only a live message needs beside its record.
local function drop_extras(refs)
  if call('EXISTS', BODIES) == 1 then call_with('HDEL', BODIES, refs) end
  if call('EXISTS', DEADLINES) == 1 then call_with('ZREM', DEADLINES, refs) end
end

-- end_in_crowds moves the entries of those receipts that have a crowded id. Any other's entry stays as it is.
local function end_in_crowds(receipts)
  local ids = {}
  for at = 1, #receipts, 2 do ids[#ids + 1] = id_of(receipts[at]) end
  for i, suffixes in ipairs(call_with('HMGET', IDS, ids)) do
    local id, ref, receipt = ids[i], receipts[2 * i - 1], receipts[2 * i]
    if suffixes == CROWDED and ref ~= id then
      call('ZADD', CROWDS, '0', crowd_entry(id, ref, receipt))
      call('ZREM', CROWDS, live_entry(id, topic, ref))
    end
  end
end

-- finish puts receipts, given as ref and record in turn, in the place of
-- unlinked messages, and logs their packed members for sweep.lua. Plain
-- messages need no loop in Lua, which would cost more than the commands do.
local function finish(receipts, packed)
  if #receipts == 0 then return end
  if call('EXISTS', BODIES, DEADLINES, CROWDS) > 0 then
    local refs = {}
    for at = 1, #receipts, 2 do refs[#refs + 1] = receipts[at] end
    drop_extras(refs)
    if call('EXISTS', CROWDS) == 1 then end_in_crowds(receipts) end
  end
  call_with('HSET', RECORDS, receipts)
  call('RPUSH', RECEIPTS, u48(now) .. packed)
end

-- bury makes an unlinked message a dead letter.
local function bury(ref, record)
  local member = member_of(ref, record)
  call('ZREM', DEADLINES, ref)
  call('HSET', RECORDS, ref, record)
  index_ref(ref) -- A lost record may have taken its entry with it.
  call('ZADD', DEAD, due_of(record), member)
  call('ZADD', BURIED, now, ref)
end
