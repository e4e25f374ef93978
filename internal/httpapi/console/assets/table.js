// Tables. On a phone each row folds into a block, whose cells carry their columns' titles.

import { h } from './dom.js';
import { button } from './widgets.js';

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {'number' | 'wide' | 'actions'} [kind]
 * @property {() => void} [sort] sorts by this column
 * @property {'ascending' | 'descending'} [sorted]
 */

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows @param {(row: Row) => string} keyOf */
export function table(columns, rows, keyOf) {
  const head = columns.map(({ title, kind, sort, sorted }) => h('th', { scope: 'col', class: kind, 'aria-sort': sorted },
    sort ? button(title, sort, { class: 'link' }) : h('span', {}, title)));
  const body = rows.map((row) => h('tr', { 'data-key': keyOf(row) },
    columns.map(({ title, kind, cell }) => h('td', { class: kind, 'data-title': title }, cell(row)))));
  return h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, body));
}
