// Nodes with their shards, and the health of brokers, gateways and the relay.

import { call } from './api.js';
import { now } from './clock.js';
import { h } from './dom.js';
import { clusterFaults } from './findings.js';
import { count, duration, plural, ranges, rate } from './format.js';
import { gatewaysCard, relayCard } from './intakes.js';
import { liveView } from './live.js';
import { table } from './table.js';
import { badge, card, empty, heading, identifier, muted, notice, userText } from './widgets.js';

// The number of colours that the style sheet has for nodes.
const colours = 6;

const notableSkewMs = 1000;

/** @type {Page} */
export function clusterPage(_, signal) {
  const { node } = liveView(signal, (round) => call('GET', 'cluster', { signal: round }), draw);
  return [heading('Cluster', 'The same, whichever node you ask.'), node];
}

/** @param {Cluster} cluster */
function draw(cluster) {
  const faults = clusterFaults(cluster);
  return [
    faults.length > 0 && notice('warn', 'Needs a look', faults.map((fault) => h('p', {}, fault))),
    card(plural(cluster.nodes.length, 'node'), muted(`Rates are over the last ${duration(cluster.window_ms)}`), nodes(cluster.nodes)),
    card(plural(cluster.shards, 'shard'), muted('Namespace ', identifier(cluster.namespace)), shards(cluster)),
    card('Brokers', null, brokers(cluster.brokers)),
    gatewaysCard(cluster),
    relayCard(cluster),
  ];
}

/** @param {ClusterNode[]} all */
function nodes(all) {
  if (all.length === 0) return empty('No node has joined yet', 'A node joins within seconds of its start. If this lasts, read its log.');
  /** @param {keyof Rates} name @returns {(node: ClusterNode) => Content} */
  const rateOf = (name) => (node) => (node.rates ? `${rate(node.rates[name])}/s` : muted('–'));
  return table([
    { title: 'Node', cell: (node) => [h('span', { class: `swatch owner-${all.indexOf(node) % colours}` }), identifier(node.id), h('small', {}, address(node))] },
    { title: 'Shards', cell: (node) => ranges(node.shards) || muted('none') },
    { title: 'Version', cell: (node) => (node.version ? userText(node.version) : muted('–')) },
    { title: 'Up for', kind: 'number', cell: (node) => (node.started_at_ms ? duration(Math.max(1000, now() - node.started_at_ms)) : muted('–')) },
    { title: 'Clock skew', kind: 'number', cell: skew },
    { title: 'In', kind: 'number', cell: rateOf('accepted') },
    { title: 'Out', kind: 'number', cell: rateOf('delivered') },
    { title: 'Failing', kind: 'number', cell: rateOf('failed') },
  ], all, (node) => node.id);
}

/** @param {ClusterNode} node */
function address({ host, listen, room }) {
  return userText([host, listen, room && `room ${room}`].filter(Boolean).join(' · ') || 'Embedded in another program, or just started');
}

/** @param {ClusterNode} node */
function skew({ clock_skew_ms: skewMs, rates }) {
  if (!rates) return muted('–');
  const text = duration(Math.abs(skewMs ?? 0));
  return Math.abs(skewMs ?? 0) >= notableSkewMs ? badge('warn', text) : text;
}

/** @param {Cluster} cluster */
function shards(cluster) {
  return h('ul', { class: 'shards' }, Array.from({ length: cluster.shards }, (_, shard) => {
    const owner = cluster.nodes.findIndex((node) => node.shards.includes(shard));
    return h('li', owner < 0
      ? { class: 'unowned', title: 'No owner' }
      : { class: `owner-${owner % colours}`, title: cluster.nodes[owner].id }, String(shard));
  }));
}

/** @param {Broker[]} all */
function brokers(all) {
  if (all.length === 0) return empty('No broker is in use yet', 'A RocketMQ broker shows here once a node has sent to it. Webhooks are not listed.');
  return table([
    { title: 'Broker', cell: (broker) => identifier(broker.name) },
    { title: 'Cluster', cell: (broker) => userText(broker.cluster) },
    { title: 'Health', cell: (broker) => (broker.up ? badge('good', 'Up') : badge('bad', 'Down')) },
    { title: 'Down for', cell: (broker) => (broker.down_for?.length ? identifier(broker.down_for.join(', ')) : muted('–')) },
    { title: 'Failed requests', kind: 'number', cell: (broker) => count(broker.failures) },
  ], all, (broker) => `${broker.cluster}/${broker.name}`);
}
