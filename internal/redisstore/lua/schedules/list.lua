-- Lists the names of the shard's schedules, in order.
-- item:     the name to start after, how many
-- answer:   {DONE, name...}
-- uses:     schedules

-- No name has a control character. miniredis would take '(+' for the end of the set.
return answer({ DONE, unpack(call('ZRANGEBYLEX', NAMES, '[' .. ARGV[2] .. '\1', '+', 'LIMIT', 0, ARGV[3])) })
