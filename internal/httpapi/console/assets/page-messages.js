// Finds messages, and cancels all that a search finds.

import { call, hasCode, segment } from './api.js';
import { bulkCancel } from './bulk-cancel.js';
import { h, patch } from './dom.js';
import { filterForm, filterFrom } from './filters.js';
import { messageSummary } from './messages.js';
import { go, href } from './url.js';
import { results } from './results.js';
import { button, card, empty, heading, link, notice } from './widgets.js';

/** @type {Page} */
export function messagesPage(params, signal) {
  const filter = filterFrom((name) => params.get(name));
  const filtered = Object.keys(filter).length > 0;
  const form = filterForm(filter, (chosen) => go('/messages', chosen));
  const listing = results({ filter, signal, whenEmpty: filtered ? noMatches() : noMessages() });
  const hint = h('div', { class: 'status body' });

  function cancelAll() {
    // What is cancelled must be what is on the screen.
    const obstacle = form.edited() ? 'Search with these filters first' : !filter.topic && 'Choose a topic first';
    patch(hint, obstacle && notice('bad', obstacle, h('p', {}, 'A bulk cancel acts on the results of a search within one topic.')));
    if (obstacle) document.getElementById(filter.topic ? 'filter-submit' : 'filter-topic')?.focus();
    else bulkCancel(filter, listing.restart);
  }

  return [
    heading('Messages', 'Waiting, being delivered or dead. A delivered one is found by its whole id, for a while.'),
    form.node,
    filter.search && exactMatch(filter.search, filter.topic, signal),
    card(filtered ? 'Matches' : 'All messages', filtered && [
      link(href('/messages'), 'Clear the filters'),
      button('Cancel all matches…', cancelAll, { class: 'risky' }),
    ], hint, listing.node),
  ];
}

/**
 * A listing has no receipts, and may take long to reach an id that one call finds.
 * @param {string} id @param {string | undefined} topic @param {AbortSignal} signal
 */
function exactMatch(id, topic, signal) {
  const node = h('div', { class: 'status' });
  const lookUp = async () => {
    /** @type {Message} */
    const message = await call('GET', `messages/${segment(id)}`, { query: { topic }, signal });
    patch(node, notice('info', 'A message has exactly this id', h('p', {}, messageSummary(message))));
  };
  lookUp().catch((error) => {
    // Most searches are no id, and the listing reports any other failure.
    if (!hasCode(error, 'ambiguous_id')) return;
    patch(node, notice('info', 'Several messages have exactly this id', h('p', {}, link(href('/message', { id, topic }), 'Choose one'))));
  });
  return node;
}

function noMatches() {
  return empty('No live message matches',
    'Letter case matters, and payloads are not searched. Try fewer filters.',
    'If it was delivered or cancelled, only its whole id finds it, for 10 minutes by default.');
}

function noMessages() {
  return empty('No messages are waiting', [link(href('/send'), 'Send a test message'), ' to see one here.']);
}
