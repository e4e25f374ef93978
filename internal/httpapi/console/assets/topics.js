// Topics, as the stats describe them.

import { call } from './api.js';
import { now } from './clock.js';
import { h, patch } from './dom.js';
import { input } from './fields.js';
import { duration } from './format.js';
import { href } from './url.js';
import { badge, countLink, link, muted } from './widgets.js';

// A topic counts as behind only past this: a node's death alone makes its messages up to 6 s late.
export const behindMs = 10_000;

const maxSuggestions = 200;

/** The names from the latest stats, which are too costly to fetch for a suggestion alone. @type {string[]} */
let knownNames = [];

/** @param {string} name @returns {Topic} */
export const idleTopic = (name) => ({ name, scheduled: 0, due: 0, delivering: 0, dead: 0, paused: false, per_second: 0, lateMs: 0 });

/** Returns the totals, and each topic that has messages or is held back. @param {AbortSignal} signal */
export async function loadTopics(signal) {
  /** @type {Stats} */
  const totals = await call('GET', 'stats', { signal });
  // Maps, because a topic may be named "constructor".
  const counts = new Map(Object.entries(totals.topics ?? {}));
  const controls = new Map(Object.entries(totals.controls ?? {}));
  const oldestDueMs = new Map(Object.entries(totals.oldest_due_ms ?? {}));
  const nowMs = now();
  knownNames = [...new Set([...counts.keys(), ...controls.keys()])].sort();
  const topics = knownNames.map((name) => ({
    ...idleTopic(name), ...counts.get(name), ...controls.get(name),
    lateMs: Math.max(0, nowMs - (oldestDueMs.get(name) ?? nowMs)),
  }));
  return { totals, topics };
}

/** @param {Topic} topic */
export const isLate = (topic) => topic.lateMs >= behindMs;

/** A field for a topic's name, which suggests those that it has seen. @param {import('./dom.js').Attributes} attributes */
export function topicInput(attributes) {
  const suggestions = h('datalist', { id: 'topic-names' });
  const control = input('topic', { list: suggestions.id, ...attributes });
  control.onfocus = control.oninput = () => patch(suggestions,
    knownNames.filter((name) => name.includes(control.value)).slice(0, maxSuggestions).map((value) => h('option', { value })));
  return { control, node: h('span', { class: 'control' }, control, suggestions) };
}

/** @param {Topic} topic */
function condition(topic) {
  const marks = [
    topic.paused && badge('warn', 'Paused'),
    !topic.paused && isLate(topic) && badge(topic.per_second > 0 ? 'warn' : 'bad', 'Behind'),
    topic.per_second > 0 && badge('info', `Limit ${topic.per_second}/s`),
  ];
  return marks.some(Boolean) ? marks : badge('good', 'On time');
}

/** The columns of a table of topics, by the field that sorts each. @type {Record<string, import('./table.js').Column<Topic>>} */
export const topicColumns = {
  name: { title: 'Topic', cell: (t) => link(href('/messages', { topic: t.name }), t.name) },
  condition: { title: 'Status', cell: condition },
  scheduled: { title: 'Waiting', kind: 'number', cell: (t) => countLink(t.scheduled, href('/messages', { topic: t.name, state: 'scheduled' }), 'quiet') },
  due: { title: 'Overdue', kind: 'number', cell: (t) => countLink(t.due, overdueLink(t.name), 'quiet') },
  lateMs: { title: 'Oldest overdue', kind: 'number', cell: (t) => (t.lateMs > 0 ? duration(t.lateMs) : muted('–')) },
  delivering: { title: 'Delivering', kind: 'number', cell: (t) => countLink(t.delivering, href('/messages', { topic: t.name, state: 'delivering' }), 'quiet') },
  dead: { title: 'Dead', kind: 'number', cell: (t) => countLink(t.dead, href('/dead', { topic: t.name }), 'alarm') },
};

/** @param {string} [topic] */
export function overdueLink(topic) {
  return href('/messages', { topic, state: 'scheduled', due_before: new Date(now()).toISOString() });
}
