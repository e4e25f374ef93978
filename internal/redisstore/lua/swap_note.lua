-- Sets each note that is absent, or is as the caller expects.
-- settings: how long a note lasts, in ms
-- item:     the text that is expected, the new text
-- keys:     each item's note
-- answer:   {DONE, the text that it had, or ''}

for item = 1, (#ARGV - 2) / 2 do
  local key = item_keys(item, 1)
  local found = call('GET', key)
  if not found or found == ARGV[2 * item + 1] then call('SET', key, ARGV[2 * item + 2], 'PX', ARGV[2]) end
  answer({ DONE, found or '' })
end
return reply
