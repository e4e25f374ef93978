// How a schedule is described and changed, wherever it shows.

import { call, segment } from './api.js';
import { confirmChange } from './confirm.js';
import { messageHref } from './messages.js';
import { badge, button, identifier, link } from './widgets.js';

/** @param {Schedule} schedule */
export function scheduleBadge({ state, last_error: lastError }) {
  switch (state) {
    case 'damaged': return badge('bad', 'Damaged');
    case 'paused': return badge('warn', 'Paused');
    case 'finished': return badge('plain', 'Finished');
    default: return lastError ? badge('bad', 'Held up') : badge('good', 'Active');
  }
}

/** The buttons that its state allows. @param {Schedule} schedule @param {() => void} after */
export function scheduleActions({ name, state }, after) {
  const path = `schedules/${segment(name)}`;
  const run = () => confirmChange({
    title: 'Run this schedule now?', verb: 'Run now', after,
    text: [identifier(name), ' sends its message once more, now. Its regular runs are not affected.'],
    change: () => call('POST', `${path}/run`).then((message) => ['It is due now. ', link(messageHref(message), 'See the message')]),
  });
  const pause = () => confirmChange({
    title: 'Pause this schedule?', verb: 'Pause', after,
    text: [identifier(name), ' sends nothing until you resume it. The runs in between are never made up for.'],
    change: () => call('POST', `${path}/pause`).then(() => 'Paused the schedule.'),
  });
  const resume = () => confirmChange({
    title: 'Resume this schedule?', verb: 'Resume', after,
    text: [identifier(name), ' goes on from its next run.'],
    change: () => call('POST', `${path}/resume`).then(() => 'Resumed the schedule.'),
  });
  const remove = () => confirmChange({
    title: 'Delete this schedule?', verb: 'Delete', destructive: true, after,
    text: [identifier(name), ' and its message are deleted. This can’t be undone.'],
    change: () => call('DELETE', path).then(() => 'Deleted the schedule.'),
  });
  return [
    state !== 'damaged' && button('Run now', run, { 'data-key': 'run' }),
    state === 'active' && button('Pause', pause, { 'data-key': 'toggle' }),
    state === 'paused' && button('Resume', resume, { 'data-key': 'toggle' }),
    button('Delete', remove, { class: 'risky', 'data-key': 'delete' }),
  ];
}
