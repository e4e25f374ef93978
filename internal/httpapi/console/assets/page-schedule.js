// One schedule: its definition, its next runs and its message.

import { call, hasCode, segment } from './api.js';
import { h, patch } from './dom.js';
import { count } from './format.js';
import { live } from './live.js';
import { fieldFacts } from './messages.js';
import { payloadViewer } from './payload.js';
import { href } from './url.js';
import { scheduleActions, scheduleBadge } from './schedules.js';
import { card, empty, facts, heading, identifier, link, moment, notice, userText } from './widgets.js';

const missedRuns = new Map([['skip', 'None is sent'], ['once', 'The latest is sent'], ['all', 'The latest 1,000 are sent']]);

/** @type {Page} */
export function schedulePage(params, signal) {
  const name = params.get('name') ?? '';
  const [state, actions, summary] = [h('span'), h('div', { class: 'buttons' }), h('div', { class: 'stack' })];
  const payload = payloadViewer();
  const { node, refresh } = live({
    signal,
    content: h('div', { class: 'stack' }, summary, payload.node),
    load: (round) => lookUp(name, round),
    show(schedule) {
      patch(state, schedule && scheduleBadge(schedule));
      patch(actions, schedule && scheduleActions(schedule, refresh));
      patch(summary, schedule ? describe(schedule) : missing());
      payload.show(schedule?.message);
    },
  });
  return [heading(identifier(name), state, actions), node];
}

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Schedule | undefined>} */
async function lookUp(name, signal) {
  try {
    return await call('GET', `schedules/${segment(name)}`, { signal });
  } catch (error) {
    if (hasCode(error, 'not_found')) return undefined;
    throw error;
  }
}

function missing() {
  return h('div', { class: 'card' }, empty('No schedule has this name',
    'It was deleted, is spelled another way, or is on a topic that your token doesn’t cover.', link(href('/schedules'), 'See all schedules')));
}

/** @param {Schedule} schedule */
function describe(schedule) {
  if (schedule.state === 'damaged') {
    return notice('bad', 'Its record in Redis can’t be read',
      h('p', {}, 'It sends nothing. Put it again with ', h('code', {}, 'delayd schedule put'), ', or delete it.'));
  }
  return [
    schedule.last_error && notice('bad', 'Its runs are held up', h('p', {}, userText(schedule.last_error))),
    h('div', { class: 'columns' }, nextRuns(schedule), card('Details', null, h('div', { class: 'body' }, details(schedule)))),
  ];
}

/** @param {Schedule} schedule */
function nextRuns({ state, next }) {
  if (state === 'paused') return card('Next runs', null, empty('None while it is paused', 'Resume it to go on.'));
  if (next.length === 0) return card('Next runs', null, empty('It has finished', 'Put it again with a later end or more runs, or delete it.'));
  return card('Next runs', null, h('ol', { class: 'story body' }, next.map((at) => h('li', { class: 'ahead' }, moment(at)))));
}

/** @param {Schedule} s */
function details(s) {
  const lastMessage = s.last_run_id && link(href('/message', { id: s.last_run_id, topic: s.message?.topic }), 'See its message');
  return facts([
    ['Repeats', [identifier(s.cron ?? ''), ` in ${s.timezone ?? 'UTC'}`]],
    ['Missed runs', missedRuns.get(s.missed ?? 'once')],
    ['Starts', s.start_at && moment(s.start_at)],
    ['Ends', s.end_at && moment(s.end_at)],
    ['Runs', count(s.runs) + (s.max_runs ? ` of ${count(s.max_runs)}` : '')],
    ['Last run', s.last_run_at && [moment(s.last_run_at), h('div', {}, lastMessage)]],
    ['Created', s.created_at && moment(s.created_at)],
    ['Version', String(s.version)],
    ...(s.message ? fieldFacts(s.message) : []),
  ]);
}
