// Sends a test message.

import { call, Problem } from './api.js';
import { h, patch } from './dom.js';
import { dueFields, field, input, select } from './fields.js';
import { changeForm } from './form.js';
import { dateTime } from './format.js';
import { messageSummary } from './messages.js';
import { topicInput } from './topics.js';
import { heading, notice } from './widgets.js';

/** @type {Page} */
export function sendPage(params) {
  const topic = topicInput({ value: params.get('topic') ?? '', required: true, placeholder: 'orders' });
  const format = select('format', [['text', 'Text'], ['json', 'JSON'], ['base64', 'Binary, as base64']]);
  const body = h('textarea', { name: 'body', rows: 6, spellcheck: 'false', placeholder: '{"order": 4711}' });
  const when = dueFields('10s');
  const [id, orderKey, tag, keys, flag, ttl] = ['id', 'order_key', 'tag', 'keys', 'flag', 'ttl'].map((name) => input(name));
  const properties = h('textarea', { name: 'properties', rows: 2, spellcheck: 'false' });
  const outcome = h('div', { class: 'status', role: 'status' });

  async function send() {
    patch(outcome);
    /** @type {Message} */
    const message = await call('POST', 'messages', {
      body: {
        topic: topic.control.value.trim(),
        ...payload(format.value, body.value),
        ...when.due(),
        id: id.value || undefined,
        order_key: orderKey.value || undefined,
        tag: tag.value.trim() || undefined,
        keys: keys.value.match(/\S+/g) ?? undefined,
        flag: parseFlag(flag.value.trim()),
        ttl: ttl.value.trim() || undefined,
        properties: parseProperties(properties.value),
      },
    });
    patch(outcome, confirmation(message));
  }

  const form = changeForm(send, [
    h('div', { class: 'fields' }, field('Topic', topic.node), field('Format', format)),
    field('Payload', body, 'It is delivered exactly as you type it.'),
    when.node,
    h('details', {}, h('summary', {}, 'More fields'), h('div', { class: 'stack' },
      h('div', { class: 'fields' },
        field('Id', id, 'delayd makes one if this is empty.'), field('Order key', orderKey, 'Messages with one key arrive in order.'),
        field('Tag', tag), field('Keys', keys, 'With spaces between them.'), field('Flag', flag, 'A whole number.'),
        field('Time to live', ttl, 'After its due time, as in 10m.')),
      field('Properties', properties, 'One name=value a line.'))),
    outcome,
  ], h('button', { class: 'primary' }, 'Send the message'));
  return [heading('Send a test message', 'It is real: the topic’s consumers will get it.'), h('div', { class: 'card body narrow' }, form)];
}

/** JSON is only checked, and goes as a string: parsed, its big integers would be rounded. @param {string} format @param {string} text */
function payload(format, text) {
  if (format === 'base64') return { body_base64: text.replace(/\s/g, '') };
  try {
    if (format === 'json') JSON.parse(text);
  } catch (error) {
    throw new Problem({ code: 'invalid_field', field: 'body', detail: `the payload is not JSON; fix it, or send it as text (${error})` });
  }
  return { body: text };
}

/** @param {string} text */
function parseFlag(text) {
  if (!text) return undefined;
  // Number() would take 0x10 and 1e3, and JSON would turn its NaN into an absent flag.
  if (!/^-?\d{1,10}$/.test(text)) throw new Problem({ code: 'invalid_field', field: 'flag', detail: 'flag: it must be a whole number that fits 32 bits' });
  return Number(text);
}

/** @param {string} text */
function parseProperties(text) {
  const pairs = text.split('\n').filter((line) => line.trim()).map((line) => {
    const equals = line.indexOf('=');
    if (equals < 0) throw new Problem({ code: 'invalid_field', field: 'properties', detail: `properties: "${line}" has no =; write name=value` });
    return [line.slice(0, equals).trim(), line.slice(equals + 1).trim()];
  });
  const properties = Object.fromEntries(pairs);
  if (Object.keys(properties).length < pairs.length) {
    throw new Problem({ code: 'invalid_field', field: 'properties', detail: 'properties: a name is given twice; keep one' });
  }
  return properties;
}

/** @param {Message} message */
function confirmation(message) {
  const which = h('p', {}, messageSummary(message));
  if (message.duplicate) return notice('warn', 'That id is already known, so nothing new was stored', which);
  return notice('good', `Accepted, and due at ${dateTime(message.due_at_ms ?? 0)}`, which);
}
