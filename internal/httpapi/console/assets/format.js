// Numbers and times as people read them.

import { now } from './clock.js';

export const zoneName = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const monthAndDay = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric' });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** As in "25K". @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} perSecond */
export const rate = (perSecond) => (perSecond < 10 ? twoDigits : whole).format(perSecond);

/** As in "1 topic" and "1,200 topics". @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return plural(bytes, 'byte');
  const [amount, unit] = bytes < 1024 ** 2 ? [bytes / 1024, 'KiB'] : [bytes / 1024 ** 2, 'MiB'];
  return `${Number(amount.toFixed(1))} ${unit}`;
}

/** Each unit, its length, and the duration from which the next one reads better. @type {[string, number, number][]} */
const units = [
  ['ms', 1, 1000],
  ['s', 1000, 60_000],
  ['min', 60_000, 90 * 60_000],
  ['h', 3_600_000, 48 * 3_600_000],
  ['days', 86_400_000, 730 * 86_400_000],
];

/** As in "2.5 s" and "12 min". @param {number} ms */
export function duration(ms) {
  const [unit, lengthMs] = units.find(([, , untilMs]) => ms < untilMs) ?? ['years', 365.25 * 86_400_000];
  return `${rate(ms / lengthMs)}\u00a0${unit}`;
}

/** As in "in 5 min" and "3 s ago". @param {number} atMs */
export function relative(atMs) {
  const aheadMs = Math.round((atMs - now()) / 1000) * 1000;
  if (aheadMs === 0) return 'now';
  return aheadMs > 0 ? `in ${duration(aheadMs)}` : `${duration(-aheadMs)} ago`;
}

/** Local time as a datetime-local input wants it: 2030-01-02T09:00:00. @param {number} atMs */
export function localISO(atMs) {
  return new Date(atMs - new Date(atMs).getTimezoneOffset() * 60_000).toISOString().slice(0, -5);
}

/** @param {number} atMs */
export const dateTime = (atMs) => localISO(atMs).replace('T', ' ');

/** As in "09:00". @param {number} atMs */
export const timeOfDay = (atMs) => localISO(atMs).slice(-8, -3);

/** As in "Jan 2". @param {number} atMs */
export const day = (atMs) => monthAndDay.format(atMs);

/** As in "0–3, 7". @param {number[]} numbers */
export function ranges(numbers) {
  const has = new Set(numbers);
  const starts = numbers.filter((n) => !has.has(n - 1)).sort((a, b) => a - b);
  const ends = numbers.filter((n) => !has.has(n + 1)).sort((a, b) => a - b);
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(', ');
}
