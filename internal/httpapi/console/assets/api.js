// Calls the node's public API. Paths are relative, so a proxy may put the node under a prefix.

import { setClock } from './clock.js';
import { queryString } from './url.js';
import { replaceToken, token } from './token.js';

// Each is a little longer than the node's own limit, so that its answer comes first.
const readTimeoutMs = 25_000;
const writeTimeoutMs = 70_000;

const busyPauseMs = 1000;
const maxBusyTries = 5;

/** One of the API's problem documents, or "unreachable" if none came. */
export class Problem extends Error {
  /** @param {{code: string, detail: string, field?: string}} problem */
  constructor({ code, detail, field }) {
    super(detail);
    this.code = code;
    this.field = field;
  }
}

/** @param {unknown} error @param {string[]} codes */
export const hasCode = (error, ...codes) => error instanceof Problem && codes.includes(error.code);

/** Encodes an id or a name as one segment of a path. @param {string} name */
export function segment(name) {
  // The browser would resolve these, and call another route.
  if (['', '.', '..', '/'].includes(name)) throw new Problem({ code: 'not_found', detail: `nothing can be named "${name}"` });
  return encodeURIComponent(name);
}

/** @typedef {{query?: Params, body?: object, signal?: AbortSignal}} Options */

/**
 * Returns the answer, or throws a Problem. If the node wants a token, it asks for one and goes on.
 * @template T @param {string} method @param {string} path below /v1/ @param {Options} options @returns {Promise<T>}
 */
export async function call(method, path, options = {}) {
  for (;;) {
    const bearer = token();
    const { response, answer } = await exchange(method, path, bearer, options);
    setClock(answer.now_ms, response.headers.get('Date'));
    if (response.ok) return answer;
    if (response.status !== 401 || !(await replaceToken(bearer))) throw new Problem(answer);
  }
}

/** @param {string} method @param {string} path @param {string} bearer @param {Options} options */
async function exchange(method, path, bearer, { query = {}, body, signal }) {
  const timeout = AbortSignal.timeout(method === 'GET' ? readTimeoutMs : writeTimeoutMs);
  let response;
  try {
    response = await fetch(`v1/${path}${queryString(query)}`, {
      method,
      headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
      body: body && JSON.stringify(body),
      cache: 'no-store',
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    // Payloads come as strings, so parsing rounds none of their numbers.
    const answer = await response.json();
    if (response.ok || answer.code) return { response, answer };
  } catch {
    signal?.throwIfAborted();
  }
  const detail = response ? `an answer with the status ${response.status} was cut short, or was not from delayd` : '';
  throw new Problem({ code: 'unreachable', detail });
}

/**
 * Yields a listing's pages, empty ones too, until the last or until the signal fires.
 * @template {{next_cursor?: string}} P
 * @param {(cursor: string | undefined) => Promise<P>} fetchPage
 * @param {AbortSignal} signal @param {string} [cursor] where to start
 */
export async function* pages(fetchPage, signal, cursor) {
  for (let busyTries = 0; !signal.aborted; ) {
    let page;
    try {
      page = await fetchPage(cursor);
    } catch (error) {
      // A busy node has done nothing, so even a cancel can be asked again.
      if (!hasCode(error, 'busy') || ++busyTries === maxBusyTries) throw error;
      await new Promise((resolve) => setTimeout(resolve, busyPauseMs));
      continue;
    }
    yield page;
    if (!page.next_cursor) return;
    cursor = page.next_cursor;
    busyTries = 0;
  }
}
