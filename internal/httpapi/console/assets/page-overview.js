// The overview: is it keeping up, and what is about to fire?

import { call, hasCode, Problem } from './api.js';
import { forecastChart } from './chart.js';
import { h, patch } from './dom.js';
import { failure } from './failure.js';
import { healthBanner } from './findings.js';
import { count, duration, plural, rate } from './format.js';
import { intakeCards } from './intakes.js';
import { live } from './live.js';
import { href, updateURL } from './url.js';
import { table } from './table.js';
import { isLate, loadTopics, overdueLink, topicColumns, topicInput } from './topics.js';
import { card, empty, heading, link, notice, switcher } from './widgets.js';

const maxTopics = 6;
const forecastEveryMs = 15_000;

/** @type {[string, string][]} */
const spans = [['hour', 'Hour'], ['day', 'Day'], ['month', 'Month']];

/** @type {Page} */
export function overviewPage(params, signal) {
  const figures = h('div', { class: 'stack' });
  const details = h('div', { class: 'stack' });
  const forecast = h('div');
  const { node } = live({
    signal,
    content: h('div', { class: 'stack' }, figures, forecast, details),
    load: (round) => Promise.all([loadTopics(round), loadCluster(round)]),
    show([{ totals, topics }, cluster]) {
      const known = cluster instanceof Problem ? undefined : cluster;
      patch(figures, healthBanner(topics, known), tiles(totals, topics, known), cluster instanceof Problem && withoutCluster(cluster));
      patch(details, topicsCard(topics), known && intakeCards(known));
      forecast.hidden = topics.length === 0;
      // After the stats, because a node runs only two reads of every topic at once.
      if (!forecast.hidden && !forecast.hasChildNodes()) forecast.append(forecastCard(params, signal));
    },
  });
  return [heading('Overview'), node];
}

/** Returns a failure and doesn't throw it, since the rest of the page works without the cluster. @param {AbortSignal} signal @returns {Promise<Cluster | Problem>} */
async function loadCluster(signal) {
  try {
    return await call('GET', 'cluster', { signal });
  } catch (error) {
    if (error instanceof Problem) return error;
    throw error;
  }
}

/** @param {Problem} problem */
function withoutCluster(problem) {
  if (!hasCode(problem, 'forbidden')) return failure(problem);
  return notice('plain', 'These counts are for your token’s topics', h('p', {}, 'Rates, lateness and nodes need a token that covers every topic.'));
}

/** @param {Counts} totals @param {Topic[]} topics @param {Cluster} [cluster] */
function tiles(totals, topics, cluster) {
  const lateMs = topics.reduce((most, topic) => Math.max(most, topic.lateMs), 0);
  const withDead = topics.filter((topic) => topic.dead > 0).length;
  return h('div', { class: 'tiles' },
    tile('Waiting', count(totals.scheduled), `${count(totals.delivering)} delivering`, href('/messages', { state: 'scheduled' })),
    tile('Overdue', count(totals.due), lateMs > 0 ? `oldest by ${duration(lateMs)}` : 'none is late', overdueLink(), topics.some(isLate) ? 'warn' : ''),
    tile('Dead letters', count(totals.dead), withDead > 0 ? `on ${plural(withDead, 'topic')}` : 'none to look at', href('/dead'), totals.dead > 0 ? 'bad' : ''),
    cluster && flowTiles(cluster));
}

/** @param {Cluster} cluster */
function flowTiles({ rates, lateness }) {
  const target = href('/cluster');
  /** @param {number} n */
  const perSecond = (n) => [rate(n), h('small', {}, '/s')];
  return [
    tile('In', perSecond(rates.accepted), `${rate(rates.cancelled)}/s cancelled`, target),
    tile('Out', perSecond(rates.delivered), `${rate(rates.failed)}/s failing`, target),
    lateness
      ? tile('Lateness p99', [h('small', {}, '≤ '), duration(lateness.p99_ms)], `median ≤ ${duration(lateness.p50_ms)}`, target)
      : tile('Lateness p99', '–', 'no recent deliveries', target),
  ];
}

/** @param {string} title @param {Content} figure @param {string} note @param {string} target */
function tile(title, figure, note, target, tone = '') {
  return h('a', { class: `tile ${tone}`, href: target }, h('span', {}, title), h('strong', {}, figure), h('small', {}, note));
}

/** @param {URLSearchParams} params @param {AbortSignal} signal */
function forecastCard(params, signal) {
  let span = spans.find(([name]) => name === params.get('span'))?.[0] ?? 'hour';
  let topic = params.get('topic') || undefined;
  const chart = forecastChart();
  const footnote = h('p', { class: 'footnote' });
  const { node, refresh } = live({
    signal,
    content: h('div', {}, chart.node, footnote),
    everyMs: () => forecastEveryMs,
    load: (round) => call('GET', 'forecast', { query: { span, topic }, signal: round }),
    /** @param {Forecast} forecast */
    show(forecast) {
      const total = forecast.counts.reduce((sum, n) => sum + n, 0);
      chart.show(forecast, topic);
      patch(footnote,
        forecast.partial && h('strong', {}, 'There was too much to count, so these are lower bounds. Choose one topic. '),
        `${count(total)} in the next ${span}, and ${count(forecast.later)} later. A bar is ${duration(forecast.step_ms)}. `,
        'Overdue messages and schedules’ future runs are not shown.');
    },
  });
  const topicField = topicInput({ type: 'search', value: topic, placeholder: 'All topics', 'aria-label': 'The chart’s topic' });
  topicField.control.addEventListener('input', () => !topicField.control.value && chooseTopic());
  topicField.control.onchange = chooseTopic;
  function chooseTopic() {
    topic = topicField.control.value.trim() || undefined;
    updateURL({ topic });
    refresh();
  }
  const spanSwitcher = switcher('Span', spans, span, (chosen) => {
    span = chosen;
    updateURL({ span });
    refresh();
  });
  return card('Falling due', [topicField.node, spanSwitcher], h('div', { class: 'body' }, node));
}

/** Those in trouble first, then the largest. @param {Topic[]} topics */
function topicsCard(topics) {
  if (topics.length === 0) {
    return h('div', { class: 'card' }, empty('No messages are waiting',
      ['What falls due is charted here. ', link(href('/send'), 'Send a test message'), ', or run:'], h('code', {}, 'delayd send orders hello --delay 30s')));
  }
  const first = topics.toSorted((a, b) => Number(isLate(b)) - Number(isLate(a)) || b.scheduled - a.scheduled).slice(0, maxTopics);
  return card('Topics', link(href('/topics'), topics.length > maxTopics ? `All ${count(topics.length)} topics` : 'Pause or limit'),
    table(Object.values(topicColumns), first, (topic) => topic.name));
}
