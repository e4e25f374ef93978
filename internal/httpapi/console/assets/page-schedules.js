// Recurring schedules, by name.

import { call, pages } from './api.js';
import { h } from './dom.js';
import { input } from './fields.js';
import { count, plural } from './format.js';
import { liveView } from './live.js';
import { go, href } from './url.js';
import { pageLink } from './results.js';
import { scheduleBadge } from './schedules.js';
import { table } from './table.js';
import { empty, heading, identifier, link, moment, muted } from './widgets.js';

const pageSize = 50;

/** @typedef {{schedules: Schedule[], next_cursor?: string}} Listing */

/** @type {import('./table.js').Column<Schedule>[]} */
const columns = [
  { title: 'Name', cell: (s) => [link(href('/schedule', { name: s.name }), identifier(s.name)), s.message && h('small', {}, `to ${s.message.topic}`)] },
  { title: 'State', cell: scheduleBadge },
  { title: 'Repeats', cell: (s) => (s.cron ? [identifier(s.cron), h('small', {}, s.timezone ?? 'UTC')] : muted('–')) },
  { title: 'Runs', kind: 'number', cell: (s) => count(s.runs) },
  { title: 'Next run', kind: 'wide', cell: (s) => (s.state === 'active' && s.next.length > 0 ? moment(s.next[0]) : muted('–')) },
  { title: 'Last run', kind: 'wide', cell: (s) => (s.last_run_at ? moment(s.last_run_at) : muted('–')) },
];

/** @type {Page} */
export function schedulesPage(params, signal) {
  const start = params.get('cursor') || undefined;
  const name = input('name', { type: 'search', required: true, placeholder: 'Exact name', 'aria-label': 'A schedule’s whole name' });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go('/schedule', { name: name.value.trim() });
  };
  const { node } = liveView(signal, (round) => load(start, round), (listing) => draw(listing, start), () => 10_000);
  return [heading('Schedules', 'Each run becomes one ordinary message.', h('form', { class: 'buttons', role: 'search', 'aria-label': 'Schedules', onsubmit }, name, h('button', {}, 'Open'))), node];
}

/** Returns the first page that has any. A token with few topics may meet empty ones. @param {string | undefined} start @param {AbortSignal} signal */
async function load(start, signal) {
  /** @param {string} [cursor] @returns {Promise<Listing>} */
  const fetchPage = (cursor) => call('GET', 'schedules', { query: { cursor, limit: pageSize }, signal });
  for await (const page of pages(fetchPage, signal, start)) {
    if (page.schedules.length > 0) return page;
  }
  return { schedules: [] };
}

/** @param {Listing} listing @param {string} [start] */
function draw({ schedules, next_cursor: next }, start) {
  if (schedules.length === 0 && !start) {
    return h('div', { class: 'card' }, empty('No schedules', 'A schedule sends a message again and again. To make one, run:',
      h('code', {}, "delayd schedule put daily-report --cron '0 9 * * *' --topic reports --body sales")));
  }
  return h('div', { class: 'card' },
    schedules.length > 0 && table(columns, schedules, (schedule) => schedule.name),
    h('div', { class: 'pager' }, muted(plural(schedules.length, 'schedule')), start && pageLink('First page', undefined), next && pageLink('Next page', next)));
}
