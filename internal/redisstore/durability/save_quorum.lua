-- Stores how many replicas must confirm a write, unless a later decision is there.
-- KEYS:  a shard's meta
-- ARGV:  the quorum as JSON (quorum.go), and when it was made, in ms
-- reply: 0

redis.call('HDEL', KEYS[1], '') -- A full Redis runs a script only if its first write is a removal.
local stored = string.match(redis.call('HGET', KEYS[1], 'replicas') or '', '"changed_ms":(%d+)')
if not stored or tonumber(stored) < tonumber(ARGV[2]) then redis.call('HSET', KEYS[1], 'replicas', ARGV[1]) end
return 0
