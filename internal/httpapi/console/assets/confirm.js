// Asks before a change, and says afterwards what was done.

import { find, h, patch } from './dom.js';
import { changeForm } from './form.js';
import { openModal } from './modal.js';
import { button } from './widgets.js';

const toastMs = 6000;
let toastTimer = 0;

/**
 * The dialog stays until the change has worked, and shows why if it hasn't.
 * @param {object} question
 * @param {string} question.title
 * @param {Content} question.text what will happen
 * @param {string} question.verb the label of the button that does it
 * @param {() => Promise<Content>} question.change returns what to tell the operator
 * @param {() => void} question.after runs even after a failure, which may have changed something
 * @param {Content} [question.fields]
 * @param {boolean} [question.destructive]
 */
export function confirmChange({ title, text, verb, change, after, fields, destructive }) {
  const send = async () => {
    try {
      toast(await change());
      dialog.close();
    } catch (error) {
      if (!dialog.open) toast(`${verb} failed: ${(error instanceof Error && error.message) || 'no answer came, so it may have taken effect'}`);
      throw error;
    } finally {
      after();
    }
  };
  // The focus starts on the first field, or else on Back: a stray Enter changes nothing.
  const dialog = openModal(title, changeForm(send, [h('p', {}, text), h('div', { class: 'stack' }, fields)], [
    button('Back', () => dialog.close()),
    h('button', { class: destructive ? 'danger' : 'primary' }, verb),
  ]));
}

/** @param {Content} news */
export function toast(news) {
  const place = find('#toast', HTMLElement);
  patch(place, h('p', {}, news));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(place), toastMs);
}
