// Says what went wrong, and what to do about it.

import { hasCode, Problem } from './api.js';
import { h } from './dom.js';
import { askForToken } from './token.js';
import { button, notice, userText } from './widgets.js';

/** A title for each code, and advice where the API's own detail has none for a browser. */
const explanations = new Map([
  ['unreachable', ['The node doesn’t answer', 'Check that it is running and that you can reach it, or open the console of another node.']],
  ['unavailable', ['Redis is not answering', 'The node is up. Check Redis, or run delayd doctor. Messages wait until it is back.']],
  ['store_full', ['Redis is full', 'Cancelling messages and purging dead letters still work, and make room.']],
  ['busy', ['The node is busy']],
  ['unauthorized', ['This node needs a token', 'Nothing can be shown or changed without one.']],
  ['forbidden', ['Your token may not do this']],
  ['cross_origin', ['The node refuses this address']],
  ['unknown_route', ['This node lacks a call that the console needs', 'It may run another version. Reload the page.']],
  ['invalid_field', ['That can’t be accepted']],
  ['too_large', ['That is too large']],
  ['too_late', ['It is too late']],
  ['not_found', ['It is no longer there']],
  ['id_conflict', ['That id is in use']],
  ['quota_exceeded', ['A quota is used up']],
  ['corrupt', ['Its record in Redis is damaged']],
]);

/** @param {unknown} error @param {Content[]} more */
export function failure(error, ...more) {
  // Anything else is a bug in the console, and its stack belongs in the browser's log.
  if (!(error instanceof Problem)) reportError(error);
  const [title, advice] = (error instanceof Problem && explanations.get(error.code)) || ['Something went wrong'];
  const detail = error instanceof Error && !hasCode(error, 'unauthorized') && error.message;
  return notice('bad', title,
    advice && h('p', {}, advice),
    detail && h('p', { class: advice && 'muted' }, userText(detail)),
    hasCode(error, 'unauthorized') && button('Enter a token', () => askForToken()),
    hasCode(error, 'forbidden') && button('Use another token', () => askForToken()),
    ...more);
}

/** The same for a call that changes something, whose outcome may be unknown. @param {unknown} error */
export function failedChange(error) {
  return failure(error, hasCode(error, 'unreachable', 'unavailable')
    && h('p', {}, 'This may or may not have taken effect. Look before you try again.'));
}
