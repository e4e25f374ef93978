// Cancels all that a filter matches: a dry run, a question, and then the work, with its progress.

import { call, pages } from './api.js';
import { toast } from './confirm.js';
import { h, patch } from './dom.js';
import { failure } from './failure.js';
import { describe, parseTime } from './filters.js';
import { count, plural } from './format.js';
import { openModal } from './modal.js';
import { button, notice } from './widgets.js';

/** @typedef {import('./filters.js').Filter} Filter */
/** @typedef {{matched: number, cancelled: number, too_late: number}} Tally */

const maxPasses = 4;

/**
 * Narrows the filter to leave out what is submitted from now on, which the dry run can't have counted.
 * @param {Filter} filter @param {AbortSignal} signal @returns {Promise<Filter>}
 */
async function upToNow(filter, signal) {
  // The forecast is where any token that may read can learn Redis's time to the millisecond.
  /** @type {Forecast} */
  const { now_ms: nowMs } = await call('GET', 'forecast', { query: { span: 'hour', topic: filter.topic }, signal });
  // A bound that can't be read stays, for the API to refuse.
  const staysOpen = !filter.created_before || parseTime(filter.created_before) > nowMs;
  return staysOpen ? { ...filter, created_before: new Date(nowMs).toISOString() } : filter;
}

/**
 * Goes through every page, unless the signal fires. The page under way is awaited even then, so that the tally is true.
 * @param {Filter} filter @param {boolean} dryRun @param {AbortSignal} signal @param {(tally: Tally) => void} report
 */
async function onePass(filter, dryRun, signal, report) {
  const tally = { matched: 0, cancelled: 0, too_late: 0, finished: false };
  /** @param {string} [cursor] @returns {Promise<Tally & {next_cursor?: string}>} */
  const fetchPage = (cursor) => call('POST', 'messages/cancel', { body: { filter, dry_run: dryRun, cursor } });
  report(tally);
  for await (const page of pages(fetchPage, signal)) {
    tally.matched += page.matched;
    tally.cancelled += page.cancelled;
    tally.too_late += page.too_late;
    tally.finished = !page.next_cursor;
    report(tally);
  }
  return tally;
}

/**
 * Repeats the cancel until a pass finds nothing more, since a failed attempt can move a message behind the cursor.
 * @param {Filter} filter @param {AbortSignal} signal @param {(tally: Tally) => void} report
 */
async function cancelInPasses(filter, signal, report) {
  let total = { matched: 0, cancelled: 0, too_late: 0, finished: false };
  for (let pass = 0; pass < maxPasses && !total.finished && !signal.aborted; pass++) {
    const before = total;
    const last = await onePass(filter, false, signal, (tally) => {
      // Each pass meets those that are too late again.
      const [cancelled, late] = [before.cancelled + tally.cancelled, Math.max(before.too_late, tally.too_late)];
      report(total = { matched: cancelled + late, cancelled, too_late: late, finished: false });
    });
    total.finished = last.finished && pass > 0 && last.cancelled === 0;
  }
  return total;
}

/** @param {Tally} tally */
function tooLate({ too_late: n }) {
  return n > 0 && h('p', {}, `It is too late for ${plural(n, 'message')}: being delivered, or perhaps sent already.`);
}

/** @param {Filter} asked @param {() => void} after runs once anything may have been cancelled */
export async function bulkCancel(asked, after) {
  const stop = new AbortController();
  const [status, buttons] = [h('div', { class: 'stack' }), h('div', { class: 'buttons' })];
  // The focus rests on this button throughout, so no key that is held down can confirm.
  const leave = button('Back', () => dialog.close());
  const dialog = openModal('Cancel all matches', h('div', { class: 'stack' }, describe(asked), status, buttons));
  dialog.addEventListener('close', () => stop.abort());
  buttons.append(leave);
  leave.focus();

  /** @param {Filter} filter @param {number} expected */
  async function cancel(filter, expected) {
    buttons.replaceChildren(leave);
    Object.assign(leave, { textContent: 'Stop', onclick: () => stop.abort() }).focus();
    let done = 0;
    try {
      const tally = await cancelInPasses(filter, stop.signal, ({ cancelled, matched }) => {
        done = cancelled;
        patch(status, h('p', {}, `Cancelled ${count(cancelled)} of ${count(expected)}. Keep this tab open.`),
          h('progress', { max: expected, value: matched, 'aria-label': 'Cancelling' }));
      });
      patch(status, h('div', { role: 'status' }, tally.finished
        ? notice('good', `Cancelled ${plural(done, 'message')}`, tooLate(tally),
          tally.matched < expected && h('p', {}, `Another ${count(expected - tally.matched)} were delivered, cancelled or changed since the dry run.`))
        : notice('warn', `Stopped after cancelling ${plural(done, 'message')}`, h('p', {}, 'Others may still wait. Start again to cancel them, with the topic paused if they are being retried.'))));
    } catch (error) {
      patch(status, failure(error), h('p', {}, `At least ${count(done)} were cancelled. It is safe to start again for the rest.`));
    }
    Object.assign(leave, { textContent: 'Close', onclick: () => dialog.close() });
    if (!dialog.open) toast(`Stopped after cancelling ${plural(done, 'message')}.`);
    after();
  }

  try {
    const counting = (/** @type {number} */ matched) => patch(status,
      h('p', {}, `Dry run: ${count(matched)} found so far. Nothing is being changed.`), h('progress', { 'aria-label': 'Counting' }));
    counting(0);
    const filter = await upToNow(asked, stop.signal);
    const tally = await onePass(filter, true, stop.signal, ({ matched }) => counting(matched));
    const cancellable = tally.matched - tally.too_late;
    patch(status, h('div', { role: 'status' }, cancellable === 0
      ? notice('plain', 'There is nothing to cancel', tooLate(tally) || h('p', {}, 'No message matches these filters now.'))
      : notice('warn', `The dry run found ${plural(cancellable, 'message')} to cancel`,
        h('p', {}, 'They will never be delivered, and this can’t be undone. Messages submitted since the dry run began are left alone.'),
        !filter.state && h('p', {}, 'Dead letters that match are among them.'), tooLate(tally))));
    if (cancellable > 0) buttons.append(button(`Cancel ${plural(cancellable, 'message')}`, () => cancel(filter, tally.matched), { class: 'danger' }));
  } catch (error) {
    if (!stop.signal.aborted) patch(status, failure(error));
  }
}
