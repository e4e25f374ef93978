// Answers "is it keeping up?" from the stats and the cluster's state.

import { h } from './dom.js';
import { count, duration, plural, ranges } from './format.js';
import { intakeFaults } from './intakes.js';
import { href } from './url.js';
import { behindMs, isLate, overdueLink } from './topics.js';
import { link, userText } from './widgets.js';

const maxNames = 3;

/** @param {string[]} names */
function some(names) {
  const rest = names.length - maxNames;
  return userText(names.slice(0, maxNames).join(', ') + (rest > 0 ? ` and ${count(rest)} more` : ''));
}

/** @param {Topic[]} topics the latest first */
function backlog(topics) {
  const overdue = topics.reduce((sum, topic) => sum + topic.due, 0);
  return [`${plural(overdue, 'message')} overdue on `, some(topics.map((topic) => topic.name)), `, by up to ${duration(topics[0].lateMs)}`];
}

/** What is wrong with nodes, brokers, the gateway and the relay, a line each. @param {Cluster} cluster */
export function clusterFaults(cluster) {
  const { unowned_shards: unowned, brokers } = cluster;
  const down = brokers.filter((broker) => !broker.up).map((broker) => broker.name);
  return [
    unowned.length > 0 && [`No node owns ${unowned.length === 1 ? 'shard' : 'shards'} ${ranges(unowned)}, so nothing there is delivered. If that lasts over 10 s, run delayd doctor.`],
    down.length > 0 && [down.length === 1 ? 'The broker ' : 'The brokers ', some(down), ' can’t be reached. Messages go to another, or wait.'],
    ...intakeFaults(cluster),
  ].filter((fault) => fault !== false);
}

/** @param {Topic[]} topics @param {Cluster} [cluster] */
export function healthBanner(topics, cluster) {
  const late = topics.filter(isLate).sort((a, b) => b.lateMs - a.lateMs);
  const paused = late.filter((topic) => topic.paused);
  const limited = late.filter((topic) => !topic.paused && topic.per_second > 0);
  const behind = late.filter((topic) => !topic.paused && topic.per_second === 0);
  const faults = cluster ? clusterFaults(cluster) : [];
  const heldBack = href('/topics', { sort: 'lateMs' });
  const lines = [
    behind.length > 0 && h('p', {}, backlog(behind), '. ', link(overdueLink(behind[0].name), 'See why')),
    faults.map((fault) => h('p', {}, fault, ' ', link(href('/cluster'), 'See the cluster'))),
    paused.length > 0 && h('p', {}, 'Paused: ', backlog(paused), '. ', link(heldBack, 'See the topics')),
    limited.length > 0 && h('p', {}, 'Rate-limited: ', backlog(limited), '. ', link(heldBack, 'See the topics')),
  ];
  if (behind.length > 0) return banner('bad', 'Falling behind', lines);
  if (faults.length > 0) return banner('warn', 'Needs a look', lines);
  if (late.length > 0) return banner('warn', 'Keeping up, except where held back', lines);
  return banner('good', 'Keeping up', `Nothing is more than ${duration(behindMs)} overdue.`);
}

/**
 * Never an alert, which a screen reader would read out again at each poll.
 * @param {import('./widgets.js').Tone} tone @param {string} title @param {Content} lines
 */
function banner(tone, title, lines) {
  return h('div', { class: `notice verdict ${tone}` }, h('strong', {}, title), h('div', {}, lines));
}
