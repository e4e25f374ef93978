// A form that changes something: sent once at a time, with its failure shown in place.

import { Problem } from './api.js';
import { h, patch } from './dom.js';
import { failedChange } from './failure.js';

/** @param {() => Promise<void>} send @param {Content} fields @param {Content} buttons */
export function changeForm(send, fields, buttons) {
  const status = h('div', { class: 'status' });
  const footer = h('div', { class: 'buttons' }, buttons);
  const form = h('form', {}, fields, status, footer);
  form.onsubmit = async (event) => {
    event.preventDefault();
    // A disabled button would drop the focus.
    if (form.ariaBusy) return;
    form.ariaBusy = 'true';
    patch(status);
    for (const control of form.elements) control.ariaInvalid = null;
    try {
      await send();
    } catch (error) {
      const control = error instanceof Problem && form.elements.namedItem(error.field?.replace(/_base64$|[.[].*/, '') ?? '');
      if (control instanceof HTMLElement) pointAt(control, status);
      else footer.before(status);
      patch(status, failedChange(error));
    }
    form.ariaBusy = null;
  };
  return form;
}

/** Puts the complaint below the field, so that both are in sight. @param {HTMLElement} control @param {HTMLElement} status */
function pointAt(control, status) {
  (control.closest('.fields') ?? control.closest('.field'))?.after(status);
  control.ariaInvalid = 'true';
  control.closest('details')?.setAttribute('open', '');
  control.focus();
}
