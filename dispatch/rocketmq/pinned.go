package rocketmq

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/message"
)

// A message is pinned if it names its queue, in [message.Message.Queue].

// pinnedQueues returns the queues that a batch names, each once.
func pinnedQueues(batch []message.Delivery) map[message.Queue]bool {
	var queues map[message.Queue]bool
	for i := range batch {
		if q := batch[i].Queue; !q.IsZero() {
			if queues == nil {
				queues = map[message.Queue]bool{}
			}
			queues[q] = true
		}
	}
	return queues
}

// owns reports whether a queue is in the route's cluster. One that names no cluster is in the first.
func (r *route) owns(q message.Queue) bool {
	return q.Cluster == r.cluster.name || q.Cluster == "" && r.cluster == r.options.Clusters[0]
}

// forQueue returns the queue that a message names, unless its broker is failing and the message may move.
//
// If that queue no longer exists, or the route forbids it, another takes its place for good. Either way the
// queue's name chooses the other one, so that its messages stay together and in order.
func (p *plan) forQueue(q message.Queue) placement {
	if len(p.primary.clusters) == 0 {
		return p.noBroker()
	}
	key := q.OrderKey()
	cluster := p.primary.of(key, p.options.Listed)
	owner := slices.IndexFunc(p.primary.clusters, func(s *clusterState) bool { return s.route.owns(q) })
	if owner >= 0 {
		cluster = p.primary.clusters[owner]
	}
	own, found := cluster.find(q)
	switch {
	case found:
	case owner >= 0 && cluster.unknown == nil && cluster.route.misses(cluster.view, q.Broker):
		own.target = cluster.route.missingTarget(q.Broker)
	default:
		own = cluster.choose(selector.Rendezvous(), key)
	}
	return p.orFallback(cluster, own, key)
}

func (s *clusterState) find(q message.Queue) (placement, bool) {
	broker, queue := s.view.find(q)
	if queue == nil {
		return placement{}, false
	}
	return placement{s.targets[broker], queue}, true
}

// find returns the named queue and the index of its broker, or nil. A static topic's queue is found by its
// id alone, since it may have moved to another broker after the producer chose it.
func (v *view) find(q message.Queue) (broker int, found *queue) {
	for i := range v.brokers {
		named := v.brokers[i].Broker == q.Broker
		if !named && !v.static {
			continue
		}
		if queue := v.brokers[i].queueWithID(q.ID); queue != nil && (named || found == nil) {
			broker, found = i, queue
		}
	}
	return broker, found
}

// sendPinned sends a batch in which some messages are pinned. The messages of one order key may then name
// different queues, and workers that ran side by side would break their order. So each such key goes apart
// from the rest.
func (a *attempt) sendPinned(ctx context.Context) {
	var rest []int
	var senders sync.WaitGroup
	for _, indexes := range keyorder.ByKey(a.batch) {
		if a.sameQueue(indexes) == len(indexes) {
			rest = append(rest, indexes...)
			continue
		}
		senders.Go(func() { a.sendInTurn(ctx, indexes) })
	}
	slices.Sort(rest)
	a.place(ctx, rest, nil)
	senders.Wait()
}

// sameQueue counts the messages at the start that name the same queue, or that all name none.
func (a *attempt) sameQueue(indexes []int) int {
	if n := slices.IndexFunc(indexes, func(i int) bool { return a.batch[i].Queue != a.batch[indexes[0]].Queue }); n >= 0 {
		return n
	}
	return len(indexes)
}

// sendInTurn sends one order key's messages to one queue after another, until a message fails.
func (a *attempt) sendInTurn(ctx context.Context, indexes []int) {
	var failed atomic.Bool
	turn := &attempt{topic: a.topic, batch: a.batch, report: func(outcome message.Outcome, indexes ...int) {
		if outcome.Verdict != message.Accepted && outcome.Verdict != message.Refused {
			failed.Store(true)
		}
		a.report(outcome, indexes...)
	}}
	reporter := keyorder.New(a.batch, a.report)
	for len(indexes) > 0 && !failed.Load() && ctx.Err() == nil {
		n := a.sameQueue(indexes)
		next := indexes[:n:n]
		indexes = reporter.Ahead(ctx, indexes[n:], func() { turn.place(ctx, next, nil) })
	}
	reporter.Skip(indexes)
}
