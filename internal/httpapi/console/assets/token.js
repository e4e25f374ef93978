// The operator's bearer token. It stays in this tab's session storage, and never enters a URL.

import { h } from './dom.js';
import { field } from './fields.js';
import { openModal } from './modal.js';
import { button } from './widgets.js';

const storageKey = 'delayd-token';

/** Fires "change" when there is a new token. */
export const tokenEvents = new EventTarget();

/** @type {Promise<boolean> | undefined} */
let asking;
let declined = false;

export const token = () => sessionStorage.getItem(storageKey) ?? '';

/** Reloads too, so that nothing that the token could read stays on the screen. */
export function forgetToken() {
  sessionStorage.removeItem(storageKey);
  location.reload();
}

/**
 * Reports whether there is another token to try, now that the node has refused this one.
 * It asks for one, unless the operator has declined: a poll must not nag.
 * @param {string} refused
 */
export async function replaceToken(refused) {
  if (token() !== refused) return true;
  return !declined && askForToken(refused && 'This node doesn’t know that token. Check it against the node’s settings.');
}

/** Reports whether the operator gave a token. Calls that overlap share one dialog. */
export function askForToken(complaint = '') {
  asking ??= new Promise((resolve) => {
    const input = h('input', {
      name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'off',
      pattern: String.raw`\s*[!-~]+\s*`, title: 'A token is ASCII, with no spaces.',
    });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      sessionStorage.setItem(storageKey, input.value.trim());
      dialog.close('given');
    };
    const dialog = openModal('Enter a token', h('form', { onsubmit },
      h('p', {}, 'Use the node’s ', h('code', {}, '--admin-token'), ', or one from the section ', h('code', {}, 'tokens'), ' of its config file.'),
      field('Token', input, 'It is kept until this tab closes.'),
      complaint && h('p', { class: 'notice bad', role: 'alert' }, complaint),
      h('div', { class: 'buttons' }, button('Not now', () => dialog.close()), h('button', { class: 'primary' }, 'Use this token'))));
    dialog.id = 'token';
    dialog.addEventListener('close', () => {
      asking = undefined;
      declined = dialog.returnValue !== 'given';
      if (!declined) tokenEvents.dispatchEvent(new Event('change'));
      resolve(!declined);
    });
  });
  return asking;
}
