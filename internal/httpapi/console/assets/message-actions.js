// What an operator can do to one message.

import { call, segment } from './api.js';
import { confirmChange } from './confirm.js';
import { dueFields } from './fields.js';
import { dateTime } from './format.js';
import { isReceipt, refParams } from './messages.js';
import { button, identifier } from './widgets.js';

/**
 * Always with the topic and the order key, so that it can't reach another message with the same id.
 * @param {string} method @param {Message} message @param {import('./api.js').Options} options @returns {Promise<Message>}
 */
function callOn(method, message, { query, body } = {}) {
  return call(method, `messages/${segment(message.id)}`, { query: { ...query, ...refParams(message) }, body });
}

/** @param {Message} message */
const named = ({ id, topic }) => [identifier(id), ' on ', identifier(topic)];

/** The buttons that its state allows. @param {Message} message @param {() => void} after */
export function messageActions(message, after) {
  if (isReceipt(message)) return [];
  const unsure = message.state === 'delivering' || Boolean(message.maybe_sent);
  const dead = message.state === 'dead';
  /** @param {string} label @param {typeof sendNow} ask @param {string} [style] */
  const action = (label, ask, style) => button(label, () => ask(message, after), { class: style, 'data-key': label });
  return [
    (dead || !unsure) && action('Send now', sendNow),
    (dead || !unsure) && action('Reschedule', reschedule),
    unsure ? action('Give up', giveUp, 'risky') : action('Cancel', cancel, 'risky'),
  ];
}

/** @param {Message} message @param {() => void} after */
function sendNow(message, after) {
  confirmChange({
    title: 'Send this message now?', verb: 'Send now', after,
    text: [named(message), ' becomes due at once, and can’t be called back.', message.maybe_sent && ' An earlier attempt may have arrived too.'],
    change: () => callOn('PATCH', message, { body: { delay_ms: 0 } }).then(() => 'It is due now.'),
  });
}

/** @param {Message} message @param {() => void} after */
function reschedule(message, after) {
  const { node, due } = dueFields('1h');
  confirmChange({
    title: 'Reschedule this message', verb: 'Reschedule', after, fields: node,
    text: [named(message), ' gets a new due time. One in the past sends it at once.'],
    change: () => callOn('PATCH', message, { body: due() }).then((moved) => `It is now due at ${dateTime(moved.due_at_ms ?? 0)}.`),
  });
}

/** @param {Message} message @param {() => void} after */
function cancel(message, after) {
  confirmChange({
    title: 'Cancel this message?', verb: 'Cancel the message', destructive: true, after,
    text: [named(message), ' will never be delivered, and its payload is deleted. This can’t be undone.'],
    change: () => callOn('DELETE', message).then(() => 'Cancelled. It was not sent, and won’t be.'),
  });
}

/** @param {Message} message @param {() => void} after */
function giveUp(message, after) {
  confirmChange({
    title: 'Give up on this message?', verb: 'Give up', destructive: true, after,
    text: [named(message), ' may have arrived already, or may be arriving. No further attempt is made, and its payload is deleted. This can’t be undone.'],
    change: () => callOn('DELETE', message, { query: { force: 'true' } }).then(() => 'It won’t be tried again.'),
  });
}
