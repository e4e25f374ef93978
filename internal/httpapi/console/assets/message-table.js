// A table of messages, which shows why each matches a search.

import { h } from './dom.js';
import { messageHref, reasons, stateBadge } from './messages.js';
import { table } from './table.js';
import { identifier, link, moment, muted, userText } from './widgets.js';

/** @param {string} text @param {string} [search] */
function marked(text, search) {
  if (!search) return identifier(text);
  return identifier(text.split(search).flatMap((piece, i) => [i > 0 && h('mark', {}, search), piece]));
}

/** @param {Message} message @param {string} [search] */
function names(message, search) {
  const key = search && message.keys?.find((each) => each.includes(search));
  const sourceID = search && message.source_id !== message.id && message.source_id?.includes(search) && message.source_id;
  return [
    link(messageHref(message), marked(message.id, search)),
    sourceID && h('small', {}, 'producer’s id ', marked(sourceID, search)),
    message.order_key && h('small', {}, 'order key ', marked(message.order_key, search)),
    key && h('small', {}, 'key ', marked(key, search)),
  ];
}

/** @param {Message[]} messages @param {string} [search] */
export function messageTable(messages, search) {
  /** @type {import('./table.js').Column<Message>[]} */
  const columns = [
    { title: 'Id', cell: (m) => names(m, search) },
    { title: 'Topic', cell: (m) => m.topic },
    { title: 'State', cell: (m) => [stateBadge(m), m.reason && [' ', muted(reasons.get(m.reason)?.title ?? m.reason)]] },
    { title: 'Due', kind: 'wide', cell: (m) => (m.due_at_ms ? moment(m.due_at_ms) : muted('–')) },
  ];
  if (messages.some((m) => m.last_error)) {
    columns.push({ title: 'Last error', kind: 'wide', cell: (m) => m.last_error && h('span', { class: 'clamp' }, userText(m.last_error)) });
  }
  // An id can be listed twice, as when it was replaced during an attempt.
  return table(columns, messages, (m) => `${m.delivery_id} ${m.id}`);
}
