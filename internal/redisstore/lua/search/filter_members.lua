-- Says which members may pass a query's filter. It serves claimed messages, which are in no set to list.
-- settings: those of lib/filter.lua
-- item:     member
-- answer:   DONE (it may pass) | REFUSED
-- uses:     filter

for _, passes in ipairs(filter_members({ unpack(ARGV, read_filter(2)) }, NEVER)) do answer(passes and DONE or REFUSED) end
return reply
