package rocketmq

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/wait"
)

// logMovesEvery spaces the warnings that a topic's keys have left their broker.
const logMovesEvery = time.Minute

// topic is what a [Destination] knows of one topic, in all its clusters.
type topic struct {
	name    string
	options *Options
	// routes has one for each cluster.
	routes []*route

	mu sync.Mutex
	// Each tier has its own selector. If they shared one, two rooms that sent
	// by turns would each see only every second queue.
	selectors     map[tier]selector.Func
	movesLoggedAt time.Time
}

func newTopic(name string, options *Options) *topic {
	t := &topic{name: name, options: options, selectors: map[tier]selector.Func{}}
	for _, cluster := range options.Clusters {
		t.routes = append(t.routes, newRoute(cluster, name, options))
	}
	return t
}

// refresh starts the lookups that are due, and waits a little for those that
// an attempt should not go without.
func (t *topic) refresh(ctx context.Context) {
	var needed []*lookup
	for _, route := range t.routes {
		if lookup := route.refresh(); lookup != nil {
			needed = append(needed, lookup)
		}
	}
	for _, lookup := range needed {
		wait.SleepUnless(ctx, time.Until(lookup.waitUntil), lookup.done)
	}
}

// plan starts one from the brokers' health now. It counts those in failed as down.
func (t *topic) plan(failed rejections) *plan {
	clusters := make([]*clusterState, len(t.routes))
	for i, route := range t.routes {
		clusters[i] = route.state(failed)
	}
	return newPlan(t.options, clusters, t.selector)
}

func (t *topic) selector(of tier) selector.Func {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.selectors[of] == nil {
		t.selectors[of] = t.options.Unkeyed()
	}
	return t.selectors[of]
}

// logKeysMoved tells the operator that order is no longer kept for a broker's keys.
func (t *topic) logKeysMoved(own *target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.movesLoggedAt) >= logMovesEvery {
		t.movesLoggedAt = time.Now()
		own.route.cluster.log.Warn("order keys are moving off a failing broker, and may be read out of order",
			"topic", t.name, "cause", own.cause.Err)
	}
}
