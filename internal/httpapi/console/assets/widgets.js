// The small parts that pages are made of.

import { h } from './dom.js';
import { count, dateTime, relative } from './format.js';

/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

/** Text from a user, isolated so that its direction can't reorder its neighbours. @param {string} text */
export const userText = (text) => h('bdi', {}, text);

/** An id, a key or a name. @param {Content} text */
export const identifier = (text) => h('bdi', { class: 'mono' }, text);

/** @param {string} target @param {Content[]} content */
export const link = (target, ...content) => h('a', { href: target }, ...content);

/** @param {string} label @param {() => unknown} onclick @param {import('./dom.js').Attributes} attributes */
export const button = (label, onclick, attributes = {}) => h('button', { type: 'button', onclick, ...attributes }, label);

/** @param {Tone} tone @param {string} label */
export const badge = (tone, label) => h('span', { class: `badge ${tone}` }, label);

/** @param {Content[]} content */
export const muted = (...content) => h('span', { class: 'muted' }, ...content);

/** @param {Content} title @param {Content} [about] @param {Content} [actions] */
export function heading(title, about, actions) {
  return h('div', { class: 'heading' },
    h('div', {}, h('h1', { tabindex: -1 }, title), about && h('p', { class: 'muted' }, about)),
    actions && h('div', { class: 'buttons' }, actions));
}

/** @param {Content} title @param {Content} tools beside the title @param {Content[]} content */
export function card(title, tools, ...content) {
  return h('section', { class: 'card' },
    h('header', {}, h('h2', {}, title), tools && h('div', { class: 'buttons' }, tools)), ...content);
}

/** @param {Tone} tone @param {Content} title @param {Content[]} content */
export function notice(tone, title, ...content) {
  return h('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : undefined }, h('strong', {}, title), ...content);
}

/** @param {string} title @param {Content[]} advice a paragraph each */
export function empty(title, ...advice) {
  return h('div', { class: 'empty' }, h('strong', {}, title), advice.map((line) => line && h('p', {}, line)));
}

/** A count that links to what it counts, or a quiet zero. @param {number} n @param {string} target @param {string} [tone] */
export function countLink(n, target, tone) {
  return n > 0 ? h('a', { href: target, class: tone }, count(n)) : muted('0');
}

/** A time, and how far off it is. Its tooltip has UTC and the milliseconds. @param {number | string} at */
export function moment(at) {
  const date = new Date(at);
  return h('time', { datetime: date.toISOString(), title: date.toISOString() },
    h('span', {}, dateTime(date.getTime())), ' ', muted(relative(date.getTime())));
}

/** Names and values, less those with no value. @param {[string, Content][]} pairs */
export function facts(pairs) {
  return h('dl', { class: 'facts' }, pairs.map(([name, value]) => value && [h('dt', {}, name), h('dd', {}, value)]));
}

/**
 * Buttons of which one is pressed.
 * @template {string} Value
 * @param {string} label @param {[Value, string][]} choices @param {Value} chosen @param {(value: Value) => void} choose
 */
export function switcher(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) => button(text, () => {
    buttons.forEach((each, i) => (each.ariaPressed = String(choices[i][0] === value)));
    choose(value);
  }, { 'aria-pressed': String(value === chosen) }));
  return h('div', { class: 'switcher', role: 'group', 'aria-label': label }, buttons);
}
