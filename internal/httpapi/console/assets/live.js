// Keeps a part of a page up to date by polling, and polls a slow node less often.

import { h, patch } from './dom.js';
import { failure } from './failure.js';
import { dateTime } from './format.js';
import { tokenEvents } from './token.js';

// A poll rests this many times as long as it took, so a slow node is asked less often.
const restFactor = 10;
const maxRestMs = 30_000;

/**
 * Loads data now and again, one call at a time, and not while the tab is hidden.
 * After a failure the last data stays, and is marked as old.
 * @template T
 * @param {object} options
 * @param {AbortSignal} options.signal ends the polling
 * @param {(signal: AbortSignal) => Promise<T>} options.load
 * @param {(data: T) => void} options.show
 * @param {HTMLElement} options.content what show fills, which is hidden until then
 * @param {(data: T) => number} [options.everyMs] Infinity once the data can't change
 */
export function live({ signal, load, show, content, everyMs = () => 5000 }) {
  const status = h('div', { class: 'status' }, h('p', { class: 'loading' }, 'Loading…'));
  let round = new AbortController();
  let timer = 0;
  let missed = false;
  let shownAtMs = 0;

  async function refresh() {
    stop();
    if (signal.aborted) return;
    const mine = (round = new AbortController());
    const startMs = performance.now();
    let restMs = 5000;
    try {
      const data = await load(mine.signal);
      mine.signal.throwIfAborted();
      show(data);
      patch(status);
      content.hidden = false;
      shownAtMs = Date.now();
      restMs = everyMs(data);
    } catch (error) {
      if (mine.signal.aborted) return;
      patch(status, failure(error, shownAtMs > 0 && h('p', {}, `What is below is from ${dateTime(shownAtMs)}. This page keeps trying.`)));
    }
    content.classList.toggle('stale', status.hasChildNodes());
    restMs = Math.max(restMs, Math.min(restFactor * (performance.now() - startMs), maxRestMs));
    if (restMs < Infinity) timer = setTimeout(() => (document.hidden ? (missed = true) : refresh()), restMs);
  }

  function stop() {
    round.abort();
    clearTimeout(timer);
    missed = false;
  }

  content.hidden = true;
  signal.addEventListener('abort', stop);
  document.addEventListener('visibilitychange', () => missed && refresh(), { signal });
  tokenEvents.addEventListener('change', refresh, { signal });
  refresh();
  return { node: h('div', { class: 'stack' }, status, content), refresh };
}

/**
 * The same, for a part that is drawn from its data alone.
 * @template T
 * @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(data: T) => Content} draw @param {(data: T) => number} [everyMs]
 */
export function liveView(signal, load, draw, everyMs) {
  const content = h('div', { class: 'stack' });
  return live({ signal, load, content, everyMs, show: (data) => patch(content, draw(data)) });
}
