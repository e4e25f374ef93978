// The bar chart of what falls due. It is laid out in percentages, so it fits any width without being redrawn.

import { h, patch, svg } from './dom.js';
import { compact, day, plural, rate, timeOfDay } from './format.js';
import { href } from './url.js';
import { link, muted } from './widgets.js';

const hourMs = 3_600_000;

/** @param {number} fraction */
const percent = (fraction) => `${(fraction * 100).toFixed(3)}%`;

/** Round whole numbers from zero to the peak or just past it. @param {number} peak */
function levels(peak) {
  const rough = Math.max(peak, 4) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  return Array.from({ length: Math.ceil(Math.max(peak, 4) / step) + 1 }, (_, i) => i * step);
}

/** Round local times within the span, with their labels. @param {number} startMs @param {number} endMs */
function marks(startMs, endMs) {
  const hours = (endMs - startMs) / hourMs;
  const everyMinutes = hours <= 1 ? 10 : hours <= 24 ? 3 * 60 : 3 * 24 * 60;
  const found = [];
  // Counting on the calendar, rather than in milliseconds, keeps them round through a clock change.
  for (const at = new Date(new Date(startMs).setHours(0, 0, 0, 0)); at.getTime() <= endMs; at.setMinutes(at.getMinutes() + everyMinutes)) {
    const atMs = at.getTime();
    if (atMs >= startMs) found.push({ atMs, label: timeOfDay(atMs) === '00:00' ? day(atMs) : timeOfDay(atMs) });
  }
  return found;
}

/** @param {Forecast} forecast @param {number} chosen */
function plot({ counts, start_ms: startMs, step_ms: stepMs }, chosen) {
  const grid = levels(Math.max(...counts));
  const top = grid[grid.length - 1];
  const spanMs = counts.length * stepMs;
  const slot = 1 / counts.length;
  return svg('svg', { 'aria-hidden': 'true' },
    svg('g', {}, chosen >= 0 && svg('rect', { class: 'cursor', x: percent(chosen * slot), width: percent(slot), height: '100%' })),
    svg('g', {}, grid.map((level) => {
      const y = percent(1 - level / top);
      return [
        svg('line', { class: level === 0 ? 'axis' : 'grid', x2: '100%', y1: y, y2: y }),
        svg('text', { class: 'level', x: -8, y }, compact(level)),
      ];
    })),
    svg('g', {}, marks(startMs, startMs + spanMs).map(({ atMs, label }) => {
      const x = percent((atMs - startMs) / spanMs);
      return svg('g', { class: 'mark' },
        svg('line', { class: 'axis', x1: x, x2: x, y1: '100%', y2: '102%' }),
        svg('text', { x, y: '100%', dy: 20 }, label));
    })),
    svg('g', {}, counts.map((n, i) => {
      // One message beside a burst of a million still shows.
      const height = n > 0 ? Math.max(n / top, 0.008) : 0;
      return svg('rect', {
        class: i === chosen ? 'column chosen' : 'column', rx: 1.5,
        x: percent((i + 0.12) * slot), width: percent(0.76 * slot), y: percent(1 - height), height: percent(height),
      });
    })));
}

/** The index, or the end of the chart that it lies beyond. @param {Forecast} forecast @param {number} index */
const nearestBar = ({ counts }, index) => Math.max(0, Math.min(index, counts.length - 1));

/** What one bar stands for. @param {Forecast} forecast @param {number} index */
function stepOf({ counts, now_ms: nowMs, start_ms: startMs, step_ms: stepMs }, index) {
  const fromMs = Math.max(nowMs, startMs + index * stepMs);
  const untilMs = startMs + (index + 1) * stepMs;
  const when = `${day(fromMs)}, ${timeOfDay(fromMs)}–${timeOfDay(untilMs)}`;
  return { fromMs, untilMs, when, what: plural(counts[index], 'message'), perSecond: (1000 * counts[index]) / (untilMs - fromMs) };
}

/** A pointer or the arrow keys choose a bar, and a click or Enter lists its messages. At rest the peak is chosen. */
export function forecastChart() {
  const readout = h('p', { class: 'readout' });
  const area = h('div', { class: 'plot', tabindex: 0, role: 'slider', 'aria-label': 'Messages that fall due, by time', 'aria-valuemin': 0 });
  /** @type {Forecast} */
  let forecast;
  /** @type {string | undefined} */
  let topic;
  /** @type {number | undefined} */
  let pointed;

  const chosen = () => pointed ?? forecast.counts.indexOf(Math.max(...forecast.counts));

  function listing() {
    const { fromMs, untilMs } = stepOf(forecast, chosen());
    // Both bounds are strict, and a burst is often due on the very first millisecond.
    return href('/messages', { topic, state: 'scheduled', due_after: new Date(fromMs - 1).toISOString(), due_before: new Date(untilMs).toISOString() });
  }

  function draw() {
    const { what, when, perSecond } = stepOf(forecast, chosen());
    const blank = forecast.counts.every((n) => n === 0);
    patch(area, plot(forecast, blank ? -1 : chosen()));
    patch(readout, blank ? muted('Nothing falls due in this span.') : [
      muted(pointed === undefined ? 'Peak' : 'Due'), h('strong', {}, what), h('span', {}, when),
      perSecond >= 1 && h('span', { class: 'muted pace' }, `${rate(perSecond)}/s on average`), link(listing(), 'List them'),
    ]);
    Object.assign(area, { ariaValueMax: forecast.counts.length - 1, ariaValueNow: chosen(), ariaValueText: `${what}, ${when}` });
  }

  /** @param {number | undefined} index */
  function point(index) {
    const within = index && nearestBar(forecast, index);
    if (within === pointed) return;
    pointed = within;
    draw();
  }

  area.onpointerdown = area.onpointermove = ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    point(Math.floor(((clientX - left) / width) * forecast.counts.length));
  };
  // A finger only chooses, since it can't hover first.
  area.onpointerleave = ({ pointerType }) => pointerType === 'mouse' && point(undefined);
  area.onpointerup = ({ pointerType, button }) => pointerType === 'mouse' && button === 0 && location.assign(listing());
  area.onblur = ({ relatedTarget }) => relatedTarget instanceof Node && !readout.contains(relatedTarget) && point(undefined);
  area.onkeydown = (event) => {
    const index = { ArrowLeft: chosen() - 1, ArrowRight: chosen() + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === 'Enter') location.assign(listing());
    if (index === undefined || event.altKey) return;
    event.preventDefault();
    point(index);
  };

  return {
    node: h('div', { class: 'chart' }, readout, area),
    /** @param {Forecast} latest @param {string} [ofTopic] */
    show(latest, ofTopic) {
      if (latest.step_ms !== forecast?.step_ms) pointed = undefined;
      // The bars move left as time passes, and the choice moves with its bar.
      pointed &&= nearestBar(latest, pointed - (latest.start_ms - forecast.start_ms) / latest.step_ms);
      [forecast, topic] = [latest, ofTopic];
      draw();
    },
  };
}
