-- Changes the namespace's format key, if it is as it was read. This script stands without core.lua.
-- KEYS:     the format key
-- ARGV:     its value as read, the new one
-- reply:    1 if it was changed, else 0

if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', KEYS[1], '9999999999999') -- A write that adds nothing comes first, for a full Redis. SET undoes it.
redis.call('SET', KEYS[1], ARGV[2])
return 1
