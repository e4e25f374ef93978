// The frame of every dialog. The browser keeps the focus inside it, and gives it back after.

import { focusHeading, h } from './dom.js';

/** @param {string} title @param {Content[]} content */
export function openModal(title, ...content) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', {}, title), ...content);
  dialog.addEventListener('close', () => {
    dialog.remove();
    // The button that opened it may have gone with what it did.
    if (document.activeElement === document.body) focusHeading();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
