// Dead letters, by topic and reason, to redrive or purge.

import { call, pages, segment } from './api.js';
import { confirmChange } from './confirm.js';
import { h, patch } from './dom.js';
import { count, plural } from './format.js';
import { live, liveView } from './live.js';
import { reasons } from './messages.js';
import { href, updateURL } from './url.js';
import { results } from './results.js';
import { table } from './table.js';
import { loadTopics } from './topics.js';
import { button, card, empty, heading, identifier, link, muted } from './widgets.js';

const maxTopics = 12;

/** A topic's dead letters of one reason, or all of them if it has none. @typedef {{topic: string, reason?: string, total: number}} Group */

/** @type {Page} */
export function deadPage(params, signal) {
  let topic = params.get('topic') || undefined;
  const [chooser, chosen] = [h('div', { class: 'status' }), h('div', { class: 'stack' })];
  const { node, refresh } = live({
    signal,
    content: h('div', { class: 'stack' }, chooser, chosen),
    load: loadTopics,
    everyMs: () => 15_000,
    show({ topics }) {
      const withDead = topics.filter((each) => each.dead > 0).sort((a, b) => b.dead - a.dead);
      if (!topic && withDead.length > 0) {
        topic = withDead[0].name;
        updateURL({ topic });
      }
      patch(chooser, topic ? withDead.length > 0 && topicChooser(withDead, topic) : noDeadLetters());
      if (topic && !chosen.hasChildNodes()) chosen.append(...ofTopic(topic, params.get('reason') || undefined, signal, refresh));
    },
  });
  return [heading('Dead letters', 'Messages that delayd has given up on. They stay until you act, or until the retention that you set.'), node];
}

function noDeadLetters() {
  return h('div', { class: 'card' }, empty('No dead letters',
    'There is nothing to do. A message ends here if it is refused, runs out of attempts or expires.'));
}

/** @param {Topic[]} topics @param {string} current */
function topicChooser(topics, current) {
  return h('nav', { class: 'chips', 'aria-label': 'Topics with dead letters' },
    topics.filter(({ name }, i) => i < maxTopics || name === current).map(({ name, dead }) =>
      h('a', { href: href('/dead', { topic: name }), 'data-key': name, 'aria-current': name === current && 'true' }, name, ' ', muted(count(dead)))),
    topics.length > maxTopics && h('a', { href: href('/topics', { sort: 'dead' }) }, `All ${count(topics.length)} topics`));
}

/** @param {string} topic @param {string | undefined} reason @param {AbortSignal} signal @param {() => void} refreshTopics */
function ofTopic(topic, reason, signal, refreshTopics) {
  const letters = results({
    filter: { topic, state: 'dead', reason }, signal,
    whenEmpty: empty('None are left here', link(href('/dead'), 'Look for other dead letters')),
  });
  const after = () => [refreshTopics, tally.refresh, letters.restart].forEach((refresh) => refresh());
  // Counting reads every dead letter of the topic, so it is not polled.
  const tally = liveView(signal, (round) => countReasons(topic, round), (groups) => groups.length > 0 && reasonsCard(topic, groups, after), () => Infinity);
  const title = reason ? `${reasons.get(reason)?.title ?? reason} on ${topic}` : `All on ${topic}`;
  return [tally.node, card(title, [
    reason && link(href('/dead', { topic }), 'Show every reason'),
    link(href('/messages', { topic, state: 'dead', reason }), 'Search these'),
  ], letters.node)];
}

/** @param {string} topic @param {AbortSignal} signal @returns {Promise<Required<Group>[]>} */
async function countReasons(topic, signal) {
  /** @param {string} [cursor] @returns {Promise<{reasons: Record<string, number>, next_cursor?: string}>} */
  const fetchPage = (cursor) => call('GET', `topics/${segment(topic)}/dead`, { query: { cursor }, signal });
  /** @type {Map<string, number>} */
  const totals = new Map();
  for await (const page of pages(fetchPage, signal)) {
    for (const [reason, n] of Object.entries(page.reasons)) totals.set(reason, (totals.get(reason) ?? 0) + n);
  }
  return [...totals].map(([reason, total]) => ({ topic, reason, total })).filter(({ total }) => total > 0).sort((a, b) => b.total - a.total);
}

/** @param {string} topic @param {Required<Group>[]} groups @param {() => void} after */
function reasonsCard(topic, groups, after) {
  const all = { topic, total: groups.reduce((sum, group) => sum + group.total, 0) };
  return card('By reason', [button('Redrive all', () => redrive(all, after)), button('Purge all', () => purge(all, after), { class: 'risky' })], table([
    { title: 'Reason', cell: ({ reason }) => link(href('/dead', { topic, reason }), reasons.get(reason)?.title ?? reason) },
    { title: 'Dead letters', kind: 'number', cell: ({ total }) => count(total) },
    { title: 'What to do', kind: 'wide', cell: ({ reason }) => muted(reasons.get(reason)?.advice) },
    { title: 'Actions', kind: 'actions', cell: (group) => [
      button('Redrive', () => redrive(group, after), { class: 'small', 'aria-label': `Redrive ${group.reason}` }),
      button('Purge', () => purge(group, after), { class: 'small risky', 'aria-label': `Purge ${group.reason}` }),
    ] },
  ], groups, (group) => group.reason));
}

/** @param {Group} group */
function inWords({ topic, reason, total }) {
  return ['Every dead letter on ', identifier(topic), reason && [' with the reason ', identifier(reason)], ` (${count(total)} at the last count)`];
}

/** @param {Group} group @param {() => void} after */
function redrive(group, after) {
  confirmChange({
    title: 'Redrive these dead letters?', verb: 'Redrive', after,
    text: [...inWords(group), ' becomes due now, with its attempts and time to live afresh. Limit the topic first if the consumer can’t take them at once.'],
    async change() {
      /** @type {{redriven: number}} */
      const { redriven } = await call('POST', `topics/${segment(group.topic)}/redrive`, { query: { reason: group.reason } });
      return `Redrove ${plural(redriven, 'dead letter')}.`;
    },
  });
}

/** @param {Group} group @param {() => void} after */
function purge(group, after) {
  confirmChange({
    title: 'Purge these dead letters?', verb: 'Purge', destructive: true, after,
    text: [...inWords(group), ' is deleted, and leaves no receipt. This can’t be undone.'],
    async change() {
      /** @type {{purged: number}} */
      const { purged } = await call('POST', `topics/${segment(group.topic)}/purge`, { query: { reason: group.reason } });
      return `Purged ${plural(purged, 'dead letter')}.`;
    },
  });
}
