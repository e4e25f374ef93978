// The ways in from RocketMQ, the gateway and the relay, as the nodes report them.

import { now } from './clock.js';
import { h } from './dom.js';
import { count, duration, plural } from './format.js';
import { table } from './table.js';
import { href } from './url.js';
import { badge, card, facts, identifier, link, muted, userText } from './widgets.js';

// For how long a refusal needs a look. The producer hears of a gateway's, but nobody hears of a relay's.
const refusalMs = 10 * 60_000;
const rejectMs = 60 * 60_000;

/** @param {Cluster} cluster */
const gatewaysOf = ({ nodes }) => nodes.flatMap(({ id, gateway }) => (gateway ? [{ id, ...gateway }] : []));

/** @param {Cluster} cluster */
const relaysOf = ({ nodes }) => nodes.flatMap(({ relay }) => relay ?? []);

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

/** @param {(Refusal | undefined)[]} refusals */
const latest = (refusals) => refusals.filter((refusal) => refusal !== undefined).sort((a, b) => b.at_ms - a.at_ms)[0];

/** @param {Refusal} refusal */
const ago = ({ at_ms: atMs }) => `${duration(Math.max(1000, now() - atMs))} ago`;

/** Why a gateway's clients can't use it, or undefined if they can. @param {Gateway} gateway */
function gatewayFault({ name_server_up: nameServerUp, problem, connections, max_connections: most }) {
  if (!nameServerUp) return 'no name server answers it';
  return connections >= most ? `it is at its limit of ${plural(most, 'connection')}` : problem;
}

/** Every node reports on the one inbox, so the worst report stands for all. @param {Relay[]} relays */
function relayState(relays) {
  return {
    problem: relays.find((relay) => relay.problem)?.problem,
    holding: relays.some((relay) => relay.holding),
    unread: Math.max(0, ...relays.map((relay) => relay.unread)),
    lagMs: Math.max(0, ...relays.map((relay) => relay.lag_ms)),
    reject: latest(relays.map((relay) => relay.last_reject)),
  };
}

/** What is wrong with them, a line each. @param {Cluster} cluster */
export function intakeFaults(cluster) {
  const gateways = gatewaysOf(cluster);
  const broken = gateways.find(gatewayFault);
  const refusal = latest(gateways.map((gateway) => gateway.last_refusal));
  const { problem, holding, lagMs, reject } = relayState(relaysOf(cluster));
  return [
    broken && ['The gateway at ', identifier(broken.addr), ' is failing: ', userText(gatewayFault(broken) ?? ''), '.'],
    refusal && now() - refusal.at_ms < refusalMs && ['The gateway refused a request for ', identifier(refusal.topic), ` ${ago(refusal)}: `, userText(refusal.reason), '.'],
    problem && ['The relay can’t read its inbox: ', userText(problem), '.'],
    holding && !problem && [`The relay is ${duration(lagMs)} behind, so due messages wait for any cancels in its inbox.`],
    reject && now() - reject.at_ms < rejectMs && [`The relay rejected a message ${ago(reject)}. It is kept in `, identifier(reject.topic), '.'],
  ].filter((fault) => Array.isArray(fault));
}

/** A card for each of the two that is on. @param {Cluster} cluster */
export function intakeCards(cluster) {
  const cards = [gatewaySummary(cluster), relayCard(cluster)].filter((each) => each !== false);
  return cards.length > 1 ? h('div', { class: 'columns' }, cards) : cards[0];
}

/** @param {Gateway} gateway */
function gatewayBadge(gateway) {
  if (gatewayFault(gateway)) return badge('bad', 'Failing');
  return gateway.stopping ? badge('warn', 'Stopping') : badge('good', 'Up');
}

/** @param {Cluster} cluster */
function gatewaySummary(cluster) {
  const gateways = gatewaysOf(cluster);
  if (gateways.length === 0) return false;
  /** @param {'connections' | 'requests' | 'refused' | 'failed'} name */
  const total = (name) => count(sum(gateways.map((gateway) => gateway[name])));
  const refusal = latest(gateways.map((gateway) => gateway.last_refusal));
  return card('Gateway', link(href('/cluster'), plural(gateways.length, 'node')), h('div', { class: 'body' }, facts([
    ['Name server', gateways.map((gateway) => h('div', {}, identifier(gateway.advertised ?? gateway.addr), ' ', gatewayBadge(gateway)))],
    ['Connections', total('connections')],
    ['Requests', [`${total('requests')}, with ${total('refused')} refused and ${total('failed')} failed `, muted('since the nodes started')]],
    ['Last refusal', refusal && [identifier(refusal.topic), ': ', reasonOf(refusal)]],
  ])));
}

/** The inbox's state, or nothing if no node has the relay. @param {Cluster} cluster */
export function relayCard(cluster) {
  const relays = relaysOf(cluster);
  if (relays.length === 0) return false;
  const { problem, holding, unread, lagMs, reject } = relayState(relays);
  const state = problem ? badge('bad', 'Failing') : holding ? badge('warn', 'Behind') : badge('good', 'Up');
  return card('Relay', muted(plural(relays.length, 'node')), h('div', { class: 'body' }, facts([
    ['Inbox', [identifier(relays[0].inbox), ' ', state]],
    ['Unread', [count(unread), lagMs > 0 && `, for up to ${duration(lagMs)}`]],
    ['Rejected', [`${count(sum(relays.map((relay) => relay.rejected)))} `, muted('since the nodes started')]],
    ['Last reject', reject && reasonOf(reject)],
    ['Kept in', identifier(reject?.topic ?? relays[0].rejects)],
  ])));
}

/** @param {Refusal} refusal */
const reasonOf = (refusal) => h('span', {}, userText(refusal.reason), ' ', muted(`(${ago(refusal)})`));

/** Each node's gateway, or nothing if none has one. @param {Cluster} cluster */
export function gatewaysCard(cluster) {
  const gateways = gatewaysOf(cluster);
  return gateways.length > 0 && card('Gateways', muted('Counts are since each node started'), table([
    { title: 'Name server', cell: (gateway) => [identifier(gateway.addr), h('small', {}, identifier(gateway.id), gateway.tls && ' · TLS')] },
    { title: 'Cluster', cell: (gateway) => userText(gateway.cluster) },
    { title: 'Health', cell: gatewayBadge },
    { title: 'Connections', kind: 'number', cell: (gateway) => count(gateway.connections) },
    { title: 'Requests', kind: 'number', cell: (gateway) => count(gateway.requests) },
    { title: 'Refused', kind: 'number', cell: (gateway) => count(gateway.refused) },
    { title: 'Failed', kind: 'number', cell: (gateway) => count(gateway.failed) },
  ], gateways, (gateway) => gateway.id));
}
