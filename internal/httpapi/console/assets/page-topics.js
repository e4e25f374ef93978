// Topics, with their pauses and rate limits.

import { call, segment } from './api.js';
import { confirmChange } from './confirm.js';
import { h, patch } from './dom.js';
import { field, input } from './fields.js';
import { count, plural } from './format.js';
import { live } from './live.js';
import { href, updateURL } from './url.js';
import { table } from './table.js';
import { idleTopic, loadTopics, topicColumns } from './topics.js';
import { button, card, empty, heading, identifier, link, muted } from './widgets.js';

// Only so many rows are ever in the DOM, however many topics there are.
const pageSize = 50;

const countedFields = /** @type {const} */ (['scheduled', 'due', 'lateMs', 'delivering', 'dead']);

/** @type {Page} */
export function topicsPage(params, signal) {
  let sort = params.get('sort') ?? 'name';
  let page = Math.max(1, Math.floor(Number(params.get('page'))) || 1);
  /** By name. @type {Topic[]} */
  let topics = [];
  const filter = input('name', { type: 'search', value: params.get('name') ?? '', placeholder: 'Filter by name', 'aria-label': 'Filter by name' });
  const title = h('span');
  const listing = h('div');

  /** @param {number} toPage @param {string} bySort */
  function turn(toPage, bySort = sort) {
    [page, sort] = [toPage, bySort];
    updateURL({ name: filter.value || undefined, sort: sort === 'name' ? undefined : sort, page: page > 1 ? page : undefined });
    draw();
  }

  /** @returns {import('./table.js').Column<Topic>[]} */
  function columns() {
    const direction = sort === 'name' ? 'ascending' : 'descending';
    /** @type {import('./table.js').Column<Topic>[]} */
    const sortable = Object.entries(topicColumns).map(([key, column]) =>
      (key === 'condition' ? column : { ...column, sort: () => turn(1, key), sorted: key === sort ? direction : undefined }));
    return [...sortable, { title: 'Actions', kind: 'actions', cell: (topic) => actions(topic, refresh) }];
  }

  function draw() {
    const wanted = filter.value.trim();
    const matches = topics.filter((topic) => topic.name.toLowerCase().includes(wanted.toLowerCase()));
    const by = countedFields.find((key) => key === sort);
    if (by) matches.sort((a, b) => b[by] - a[by]);
    const lastPage = Math.max(1, Math.ceil(matches.length / pageSize));
    page = Math.min(page, lastPage);
    patch(title, wanted && `${count(matches.length)} of `, plural(topics.length, 'topic'));
    patch(listing, matches.length === 0 ? noTopics(wanted, refresh) : [
      table(columns(), matches.slice((page - 1) * pageSize, page * pageSize), (topic) => topic.name),
      lastPage > 1 && h('div', { class: 'pager' }, muted(`Page ${page} of ${count(lastPage)}`),
        button('Previous', () => turn(page - 1), { disabled: page === 1 }),
        button('Next', () => turn(page + 1), { disabled: page === lastPage })),
    ]);
  }

  filter.oninput = () => turn(1);
  const { node, refresh } = live({
    signal,
    content: card(title, filter, listing),
    load: loadTopics,
    show(data) {
      topics = data.topics;
      draw();
    },
  });
  return [heading('Topics', 'A pause or a limit holds on every node, and through restarts.'), node];
}

/** @param {string} wanted @param {() => void} after */
function noTopics(wanted, after) {
  if (!wanted) {
    return empty('No topic has messages', ['A topic shows here while it has some. ', link(href('/send'), 'Send a test message'), '.'],
      'To hold one back before its first message, type its name in the filter.');
  }
  return empty('No topic matches', ['You can hold back ', identifier(wanted), ' before it has messages.'], actions(idleTopic(wanted), after));
}

/** @param {Topic} topic @param {() => void} after */
function actions(topic, after) {
  const [verb, toggle] = topic.paused ? ['Resume', resume] : ['Pause', pause];
  return [
    button(verb, () => toggle(topic, after), { class: 'small', 'aria-label': `${verb} ${topic.name}` }),
    button('Limit', () => limit(topic, after), { class: 'small', 'aria-label': `Limit ${topic.name}` }),
  ];
}

/** @param {Topic} topic @param {() => void} after */
function pause({ name }, after) {
  confirmChange({
    title: 'Pause this topic?', verb: 'Pause', after,
    text: ['Nothing on ', identifier(name), ' is delivered until you resume it. Submits go on. A message with a time to live may expire meanwhile.'],
    change: () => call('POST', `topics/${segment(name)}/pause`).then(() => `Paused ${name}.`),
  });
}

/** @param {Topic} topic @param {() => void} after */
function resume({ name, due, per_second: perSecond }, after) {
  const pace = perSecond > 0 ? `at ${perSecond} a second.` : 'at once. Set a limit first if the consumer can’t take that.';
  confirmChange({
    title: 'Resume this topic?', verb: 'Resume', after,
    text: ['Deliveries on ', identifier(name), ' start again.', due > 0 && ` Its ${plural(due, 'overdue message')} will go ${pace}`],
    change: () => call('POST', `topics/${segment(name)}/resume`).then(() => `Resumed ${name}.`),
  });
}

/** @param {Topic} topic @param {() => void} after */
function limit({ name, per_second: current }, after) {
  const perSecond = input('per_second', { type: 'number', min: 0, step: 'any', required: true, value: current || undefined });
  confirmChange({
    title: 'Limit this topic’s rate', verb: 'Set the limit', after,
    text: ['The most that all nodes together send on ', identifier(name), ', retries included.'],
    fields: field('Messages a second', perSecond, '0 removes the limit, and all that is overdue then goes at once.'),
    async change() {
      const value = perSecond.valueAsNumber;
      await call('PUT', `topics/${segment(name)}/limit`, { body: { per_second: value } });
      return value > 0 ? `Limited ${name} to ${value} a second.` : `Removed the limit on ${name}.`;
    },
  });
}
