// One message: what it holds, and what has happened to it.

import { call, hasCode, segment } from './api.js';
import { now } from './clock.js';
import { h, patch } from './dom.js';
import { count } from './format.js';
import { live } from './live.js';
import { messageActions } from './message-actions.js';
import { fieldFacts, isReceipt, reasons, stateBadge, refParams } from './messages.js';
import { payloadViewer } from './payload.js';
import { href, updateURL } from './url.js';
import { results } from './results.js';
import { card, empty, facts, heading, identifier, link, moment, userText } from './widgets.js';

// Each poll downloads the payload again, so a large message is polled less often.
const largePayloadChars = 256 * 1024;

/** @typedef {Message | 'missing' | 'ambiguous'} Found */

/** @type {Page} */
export function messagePage(params, signal) {
  const id = params.get('id') ?? '';
  /** @type {Params} */
  let where = { topic: params.get('topic') || undefined, order_key: params.get('order_key') ?? undefined };
  const [state, actions, summary] = [h('span'), h('div', { class: 'buttons' }), h('div')];
  const payload = payloadViewer();
  const { node, refresh } = live({
    signal,
    content: h('div', { class: 'stack' }, summary, payload.node),
    load: (round) => lookUp(id, where, round),
    everyMs,
    show(found) {
      const message = typeof found === 'string' ? undefined : found;
      if (message?.topic && Object.values(where).includes(undefined)) {
        // From now on, no poll or reload can turn to another message with this id.
        where = refParams(message);
        updateURL(where);
      }
      patch(state, message && stateBadge(message));
      patch(actions, message && messageActions(message, refresh));
      payload.show(message && !isReceipt(message) ? message : undefined);
      if (message) patch(summary, h('div', { class: 'columns', 'data-key': 'message' }, timeline(message), details(message)));
      else summary.replaceChildren(found === 'missing' ? missing(id) : ambiguous(id, where, signal));
    },
  });
  return [heading(identifier(id), state, actions), node];
}

/** @param {string} id @param {Params} where @param {AbortSignal} signal @returns {Promise<Found>} */
async function lookUp(id, where, signal) {
  try {
    return await call('GET', `messages/${segment(id)}`, { query: where, signal });
  } catch (error) {
    if (hasCode(error, 'not_found')) return 'missing';
    if (hasCode(error, 'ambiguous_id')) return 'ambiguous';
    throw error;
  }
}

/** @param {Found} found */
function everyMs(found) {
  if (typeof found === 'string' || isReceipt(found)) return Infinity;
  if ((found.body ?? found.body_base64 ?? '').length > largePayloadChars) return 30_000;
  const imminent = found.state !== 'dead' && Math.abs((found.due_at_ms ?? 0) - now()) < 10_000;
  return imminent ? 1000 : 5000;
}

/** @param {string} id */
function missing(id) {
  return h('div', { class: 'card' }, empty('No message has this id',
    'If it was delivered or cancelled, its receipt has run out: they last 10 minutes by default. A token sees only its own topics.',
    link(href('/messages', { search: id }), 'Search for it as part of an id or a key')));
}

/** @param {string} id @param {Params} where @param {AbortSignal} signal */
function ambiguous(id, where, signal) {
  const { node } = results({
    filter: { ...where, id_prefix: id }, keep: (message) => message.id === id, signal,
    whenEmpty: empty('They have just gone', 'Reload the page to see the newest receipt.'),
  });
  return card('Several messages have this id. Choose one by its topic or its order key.', null, node);
}

/** @param {Message} message */
function details(message) {
  return card('Details', null, h('div', { class: 'body' }, facts([
    ...fieldFacts(message),
    ['Delivery id', message.delivery_id && identifier(message.delivery_id)],
    ['Payload', isReceipt(message) && 'Gone. This is a receipt, which is kept for a short while.'],
  ])));
}

/** @param {import('./widgets.js').Tone | 'ahead'} tone @param {string} title @param {Content[]} lines */
const step = (tone, title, ...lines) => h('li', { class: tone }, h('strong', {}, title), lines.map((line) => line && h('p', {}, line)));

/** @param {Message} message */
function timeline(message) {
  const { state, attempts = 0, created_at_ms: createdMs, due_at_ms: dueMs, last_error: lastError } = message;
  const reached = attempts > 0 || (state !== 'cancelled' && (dueMs ?? 0) <= now());
  return card('What happened', null, h('ol', { class: 'story body' },
    createdMs ? step('info', 'Accepted', moment(createdMs)) : null,
    dueMs ? step(reached ? 'info' : 'ahead', reached ? 'Fell due' : state === 'cancelled' ? 'Was to fall due' : 'Falls due', moment(dueMs)) : null,
    lastError && step('warn', attempts > 1 ? `The last failure, after ${count(attempts)} attempts` : 'It failed', h('samp', {}, userText(lastError))),
    message.maybe_sent && step('warn', 'It may have been sent', 'An attempt’s outcome is unknown. Look for its delivery id at the consumer.'),
    ending(message, reached)));
}

/** @param {Message} message @param {boolean} reached its due time */
function ending({ state, reason = '', topic, attempts = 0, maybe_sent: maybeSent, next_attempt_at: nextAttempt, order_key: orderKey }, reached) {
  switch (state) {
    case 'delivering': return step('info', 'Being delivered', 'The destination has yet to answer.');
    case 'delivered': return step('good', 'Delivered', attempts > 1 && `At attempt ${attempts}.`);
    case 'cancelled': return step('plain', 'Cancelled', maybeSent ? 'It won’t be tried again.' : 'It was not sent, and won’t be.');
    case 'dead': return step('bad', `Dead letter: ${(reasons.get(reason)?.title ?? reason).toLowerCase()}`, reasons.get(reason)?.advice);
    default:
      if (nextAttempt) return step('ahead', 'Next attempt', moment(nextAttempt));
      return reached && step('ahead', 'Waiting for its turn', [
        'If this lasts, see whether ', link(href('/topics', { name: topic }), 'its topic'), ' is paused or limited',
        orderKey && [', or ', link(href('/messages', { topic, order_key: orderKey }), 'an earlier message with its order key'), ' is stuck'], '.',
      ]);
  }
}
