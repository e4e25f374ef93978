// How a message is named and described, wherever it shows.

import { now } from './clock.js';
import { h } from './dom.js';
import { href } from './url.js';
import { badge, identifier, link, userText } from './widgets.js';

/** Why a message is a dead letter, and what to do about it. */
export const reasons = new Map([
  ['refused', { title: 'Refused', advice: 'The destination rejected the message itself. Fix what its last error names before you redrive it.' }],
  ['max_attempts', { title: 'Out of attempts', advice: 'Every attempt failed. Redrive once the destination is well again.' }],
  ['expired', { title: 'Expired', advice: 'Its time to live ran out before it could be delivered. Redrive only if it is still of use.' }],
  ['corrupt', { title: 'Corrupt', advice: 'Its record in Redis is damaged. Submit it again from its source, and purge this one.' }],
]);

/** The parameters that tell a message from others with its id. An empty order key means none. @param {Message} message */
export const refParams = ({ topic, order_key: orderKey }) => ({ topic, order_key: orderKey ?? '' });

/** @param {Message} message */
export const messageHref = (message) => href('/message', { id: message.id, ...refParams(message) });

/** @param {Message} message */
export const isReceipt = ({ state }) => state === 'delivered' || state === 'cancelled';

/** @param {Message} message */
export function stateBadge({ state, due_at_ms: dueMs = 0, next_attempt_at: nextAttempt }) {
  switch (state) {
    case 'delivering': return badge('info', 'Delivering');
    case 'delivered': return badge('good', 'Delivered');
    case 'cancelled': return badge('plain', 'Cancelled');
    case 'dead': return badge('bad', 'Dead');
    default:
      if (nextAttempt) return badge('warn', 'Retrying');
      return dueMs < now() - 1000 ? badge('warn', 'Overdue') : badge('info', 'Scheduled');
  }
}

/** A link to a message, with its state and its topic. A remembered cancel has no topic. @param {Message} message */
export function messageSummary(message) {
  return [link(messageHref(message), identifier(message.id)), ' ', stateBadge(message), message.topic && [' on ', identifier(message.topic)]];
}

/** For a list of facts. @param {MessageFields} message @returns {[string, Content][]} */
export function fieldFacts({ topic, order_key: orderKey, tag, keys = [], properties = {}, flag, room, ttl, source_id: sourceID, queue }) {
  const named = Object.entries(properties);
  /** @param {Params} filter @param {string} text */
  const others = (filter, text) => link(href('/messages', { topic, ...filter }), identifier(text));
  return [
    ['Topic', topic && others({}, topic)],
    ['Order key', orderKey && others({ order_key: orderKey }, orderKey)],
    ['Queue', queue && [identifier(queue.broker), `, queue ${queue.id ?? 0}`, queue.cluster && [' of ', identifier(queue.cluster)]]],
    ['Producer’s id', sourceID && identifier(sourceID)],
    ['Tag', tag && others({ tag }, tag)],
    ['Keys', keys.length > 0 && keys.map((key) => h('div', {}, others({ key }, key)))],
    ['Flag', flag ? String(flag) : undefined],
    ['Room', room && userText(room)],
    ['Time to live', ttl?.replace(/(?<=[hm])(0m)?0s$/, '')],
    ['Properties', named.length > 0 && named.map(([name, value]) => h('div', { class: 'mono' }, userText(name), ' = ', userText(value)))],
  ];
}
