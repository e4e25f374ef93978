-- Changes the namespace's format mark, if it is as it was read. This script stands without core.lua.
-- KEYS:  the mark
-- ARGV:  the mark as read, the new one

if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', KEYS[1], '9999999999999') -- A write that adds nothing comes first, for a full Redis. SET undoes it.
redis.call('SET', KEYS[1], ARGV[2])
return 1
