// The filters of a listing: in the URL, in a form, and in words. Their names are the API's.

import { h } from './dom.js';
import { field, input, select } from './fields.js';
import { dateTime, localISO } from './format.js';
import { reasons } from './messages.js';
import { topicInput } from './topics.js';
import { facts, identifier } from './widgets.js';

const labels = {
  search: 'Id, order key or key contains',
  topic: 'Topic',
  state: 'State',
  id_prefix: 'Id starts with',
  order_key: 'Order key',
  key: 'Key',
  tag: 'Tag',
  due_after: 'Due after',
  due_before: 'Due before',
  created_after: 'Created after',
  created_before: 'Created before',
  reason: 'Dead letter’s reason',
};

/** @typedef {keyof labels} Name */
/** @typedef {Partial<Record<Name, string>>} Filter */

const names = /** @type {Name[]} */ (Object.keys(labels));
const alwaysShown = 3;

/** @param {Name} name */
const isTime = (name) => /_(after|before)$/.test(name);

/** RFC 3339 or Unix milliseconds, as the API takes them. NaN if it is neither. @param {string} text */
export const parseTime = (text) => new Date(/^\d+$/.test(text) ? Number(text) : text).getTime();

/** @param {(name: Name) => string | null | undefined} valueOf @returns {Filter} */
export function filterFrom(valueOf) {
  return Object.fromEntries(names.map((name) => [name, valueOf(name)]).filter(([, value]) => value));
}

/** @param {Filter} filter */
export function describe(filter) {
  return facts(names.map((name) => {
    const value = filter[name];
    return [labels[name], value && (isTime(name) && parseTime(value) ? dateTime(parseTime(value)) : identifier(value))];
  }));
}

/** @param {Name} name @param {string} value */
function controlFor(name, value) {
  if (name === 'state') return select(name, [['', 'Any'], ['scheduled', 'Scheduled'], ['delivering', 'Delivering'], ['dead', 'Dead']], value);
  if (name === 'reason') return select(name, [['', 'Any'], ...[...reasons].map(([reason, { title }]) => /** @type {[string, string]} */ ([reason, title]))], value);
  if (isTime(name)) return input(name, { type: 'datetime-local', step: 1, value: parseTime(value) ? localISO(parseTime(value)) : '' });
  return input(name, { value, placeholder: name === 'search' ? '4711' : undefined });
}

/** @param {Filter} filter what it starts with @param {(filter: Filter) => void} apply */
export function filterForm(filter, apply) {
  const topic = topicInput({ value: filter.topic, placeholder: 'All topics' });
  const controls = new Map(names.map((name) => [name, name === 'topic' ? topic.control : controlFor(name, filter[name] ?? '')]));
  const shownFirst = new Map([...controls].map(([name, control]) => [name, control.value]));
  const fields = [...controls].map(([name, control]) => {
    control.id = `filter-${name}`;
    return field(labels[name], name === 'topic' ? topic.node : control);
  });
  const current = () => filterFrom((name) => {
    const value = controls.get(name)?.value ?? '';
    // A field that was left alone keeps what it can't show, such as milliseconds.
    if (value === shownFirst.get(name)) return value && filter[name];
    return value && isTime(name) ? new Date(value).toISOString() : value.trim();
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    apply(current());
  };
  const node = h('form', { class: 'card body filters', role: 'search', 'aria-label': 'Filters', onsubmit },
    h('div', { class: 'lead' }, fields.slice(0, alwaysShown), h('button', { class: 'primary', id: 'filter-submit' }, 'Search')),
    h('details', { open: names.slice(alwaysShown).some((name) => filter[name]) },
      h('summary', {}, 'More filters'), h('div', { class: 'fields' }, fields.slice(alwaysShown))));
  return { node, edited: () => [...controls].some(([name, control]) => control.value !== shownFirst.get(name)) };
}
