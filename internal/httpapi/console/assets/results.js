// One screenful of a listing. A page of the API does bounded work and may be
// empty, so this follows pages until the screen is full, and can be stopped.

import { call, pages } from './api.js';
import { h, patch } from './dom.js';
import { failure } from './failure.js';
import { plural } from './format.js';
import { messageTable } from './message-table.js';
import { currentURL, href } from './url.js';
import { tokenEvents } from './token.js';
import { button } from './widgets.js';

const screenful = 50;

/**
 * It starts at the URL's cursor.
 * @param {object} options
 * @param {import('./filters.js').Filter} options.filter
 * @param {AbortSignal} options.signal
 * @param {Content} options.whenEmpty
 * @param {(message: Message) => boolean} [options.keep] a filter that the API lacks
 */
export function results({ filter, signal, whenEmpty, keep = () => true }) {
  const start = currentURL().params.get('cursor') || undefined;
  const [listing, nothing, status] = [h('div'), h('div', { hidden: true }, whenEmpty), h('div')];
  let run = new AbortController();
  let found = { messages: /** @type {Message[]} */ ([]), pagesRead: 0, cursor: start, ended: false };

  async function search() {
    run.abort();
    const mine = (run = new AbortController());
    const stop = AbortSignal.any([signal, mine.signal]);
    /** @param {string} [cursor] @returns {Promise<{messages: Message[], next_cursor?: string}>} */
    const fetchPage = (cursor) => call('GET', 'messages', { query: { ...filter, cursor, limit: screenful - found.messages.length }, signal: stop });
    let error;
    draw(true);
    try {
      for await (const page of pages(fetchPage, stop, found.cursor)) {
        if (stop.aborted) break;
        // The table shows no payloads, and fifty can be 200 MiB.
        found.messages.push(...page.messages.filter(keep).map((m) => ({ ...m, body: undefined, body_base64: undefined })));
        found = { ...found, pagesRead: found.pagesRead + 1, cursor: page.next_cursor, ended: !page.next_cursor };
        if (found.messages.length >= screenful) break;
        draw(true);
      }
    } catch (caught) {
      if (!stop.aborted) error = caught;
    }
    if (run === mine) draw(false, error);
  }

  /** @param {boolean} searching @param {unknown} [error] */
  function draw(searching, error) {
    const { messages, pagesRead, ended, cursor } = found;
    const unfinished = !searching && !ended && messages.length < screenful;
    const total = plural(messages.length, 'message');
    const soFar = pagesRead > 0 ? `: ${total} in ${plural(pagesRead, 'page')} so far` : '';
    nothing.hidden = searching || !ended || messages.length > 0 || Boolean(start);
    patch(listing, messages.length > 0 && messageTable(messages, filter.search));
    patch(status,
      Boolean(error) && h('div', { class: 'body', 'data-key': 'failure' }, failure(error)),
      nothing.hidden && h('div', { class: 'pager' },
        h('span', { class: 'muted', role: 'status', 'aria-busy': String(searching) },
          searching || unfinished ? (searching ? 'Searching' : 'Stopped') + soFar : total + (ended ? ', and no more' : '')),
        searching && h('progress', { 'data-key': 'progress', 'aria-label': 'Searching' }),
        searching && button('Stop', () => run.abort()),
        unfinished && button(error ? 'Try again' : 'Keep searching', search),
        start && pageLink('First page', undefined),
        !searching && !unfinished && !ended && pageLink('Next page', cursor)));
  }

  function restart() {
    found = { messages: [], pagesRead: 0, cursor: start, ended: false };
    search();
  }

  tokenEvents.addEventListener('change', restart, { signal });
  search();
  return { node: h('div', {}, listing, nothing, status), restart };
}

/** A link to this same page, at another cursor. @param {string} label @param {string | undefined} cursor */
export function pageLink(label, cursor) {
  const { path, params } = currentURL();
  return h('a', { class: 'button', href: href(path, { ...Object.fromEntries(params), cursor }) }, label);
}
