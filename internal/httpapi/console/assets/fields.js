// The fields of forms.

import { h } from './dom.js';

/** @param {string} label @param {HTMLElement} control @param {Content} [hint] */
export function field(label, control, hint) {
  return h('label', { class: 'field' }, h('span', {}, label), control, hint && h('small', {}, hint));
}

/** @param {string} name @param {import('./dom.js').Attributes} attributes */
export function input(name, attributes = {}) {
  return h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });
}

/** @param {string} name @param {[string, string][]} choices values and labels @param {string} [chosen] */
export function select(name, choices, chosen) {
  return h('select', { name }, choices.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

/** Asks for a delay or a time. Its due() gives the API's field for the answer. @param {string} firstDelay */
export function dueFields(firstDelay) {
  const kind = select('when', [['delay', 'After a delay'], ['at', 'At a time']]);
  const delay = input('delay', { value: firstDelay, required: true });
  const at = input('at_ms', { type: 'datetime-local', step: 1, required: true });
  const delayField = field('Delay', delay, 'From now: 90s, 1h30m or 7d.');
  const atField = field('Time', at, 'In this browser’s time zone.');
  const showChosen = () => {
    delayField.hidden = delay.disabled = kind.value !== 'delay';
    atField.hidden = at.disabled = kind.value !== 'at';
  };
  kind.onchange = showChosen;
  showChosen();
  return {
    node: h('div', { class: 'fields' }, field('When', kind), delayField, atField),
    due: () => (kind.value === 'delay' ? { delay: delay.value.trim() } : { at_ms: new Date(at.value).getTime() }),
  };
}
