-- Stores what a node tells the others about itself. This script stands without core.lua.
-- KEYS:     the node's report
-- ARGV:     its text, for how long in ms

-- A write that adds nothing comes first: a full Redis is when the reports matter most.
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
