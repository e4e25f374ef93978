package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// A route is looked up only when it is used, and in the background.
const (
	refreshEvery = 10 * time.Second
	// failingRefreshEvery applies while a broker is failing, or absent from the route.
	failingRefreshEvery = time.Second
	// watchEvery applies while the layout has an absent broker, even if nothing is sent. If its return
	// went unseen, its next outage would count from the first, and keys would not wait.
	watchEvery = 2 * time.Second
	// extraLookupsPerSecond bounds each of those two kinds over all of a cluster's topics, which all
	// fail at once when a broker or the name servers are down.
	extraLookupsPerSecond = 50
	// An attempt waits for the first lookup, and briefly for one after an idle time.
	firstLookupWait = 2 * time.Second
	staleLookupWait = 250 * time.Millisecond
)

// route is one topic in one cluster: its brokers and queues, and their failures on this topic. This is
// RocketMQ's sense of the word, and not that of dispatch.Route.
type route struct {
	cluster *Cluster
	topic   string
	options *Options

	mu        sync.Mutex
	view      *view
	fetchedAt time.Time
	lookup    *lookup
	failing   bool
	watching  bool
	// emptySince is since when the view has had no broker at all, not even an absent one.
	emptySince time.Time
	backoffs   map[*broker]*backoff
	topicType  topicType
	// missing are the brokers that pinned messages want and the view lacks. sought are those that no
	// lookup has looked for yet.
	missing missingSince
	sought  []string
}

func newRoute(cluster *Cluster, topic string, options *Options) *route {
	return &route{
		cluster: cluster, topic: topic, options: options,
		view:       &view{err: fmt.Errorf("the RocketMQ name servers have given no route for the topic %q yet", topic)},
		emptySince: time.Now(),
		backoffs:   map[*broker]*backoff{},
	}
}

// refresh starts a lookup if one is due. It returns one that is worth waiting for.
func (r *route) refresh(pinned map[message.Queue]bool) *lookup {
	r.mu.Lock()
	defer r.mu.Unlock()
	age, every := time.Since(r.fetchedAt), refreshEvery
	// The producer may know of a queue sooner than this node, and its message must not move for that.
	lacksQueue := r.notePinned(pinned)
	if r.failing || lacksQueue {
		every = failingRefreshEvery
	}
	if r.lookup == nil && age >= every && (age >= refreshEvery || r.cluster.failingLookups.Allow()) {
		var attemptsWait time.Duration
		if r.fetchedAt.IsZero() {
			attemptsWait = firstLookupWait
		} else if age >= 2*every || lacksQueue {
			attemptsWait = staleLookupWait
		}
		r.startLookup(attemptsWait)
	}
	if r.lookup == nil || !time.Now().Before(r.lookup.waitUntil) {
		return nil
	}
	return r.lookup
}

// startLookup needs r.mu. Attempts wait for the result for up to attemptsWait.
func (r *route) startLookup(attemptsWait time.Duration) {
	old, l := r.view, &lookup{done: make(chan struct{}), waitUntil: time.Now().Add(attemptsWait)}
	missing, sought := r.missing, r.sought
	r.sought = nil
	started := r.cluster.goBackground(func(ctx context.Context) {
		defer close(l.done)
		next := r.fetch(ctx, old)
		missing = r.trackMissing(ctx, missing, sought, old, next)
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(old.layout) > 0 {
			r.emptySince = time.Now()
		}
		r.view, r.fetchedAt, r.lookup, r.failing = next, time.Now(), nil, next.err != nil
		r.missing = missing
		now, maxWait := r.options.Memory.Now(), r.options.MaxWait
		r.cluster.noteAbsent(r, append(next.absent(now, maxWait), missing.within(maxWait, now)...))
		if !r.watching && r.awaitsBroker() {
			r.watching = r.cluster.goBackground(r.watch)
		}
	})
	if started {
		r.lookup = l
	} else {
		r.view = &view{err: errClosed}
	}
}

func (r *route) awaitsBroker() bool {
	now := r.options.Memory.Now()
	awaited := func(s layoutEntry) bool { return s.AbsentSinceMs != 0 && s.absentFor(now) < keepAbsentFor }
	return slices.ContainsFunc(r.view.layout, awaited) || len(r.missing.within(keepAbsentFor, now)) > 0 ||
		slices.ContainsFunc(r.view.brokers, func(s viewBroker) bool { return awaited(s.layoutEntry) })
}

// watch looks the route up for as long as a broker is absent or missing.
func (r *route) watch(ctx context.Context) {
	for wait.Sleep(ctx, watchEvery) && r.cluster.watchLookups.Wait(ctx) == nil {
		r.mu.Lock()
		watching := r.awaitsBroker()
		r.watching = watching
		if watching && r.lookup == nil {
			r.startLookup(0)
		}
		r.mu.Unlock()
		if !watching {
			return
		}
	}
}

// state returns the brokers and their health now. Those in failed count as down.
func (r *route) state(failed rejections) *clusterState {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &clusterState{name: r.cluster.name, route: r, view: r.view, queues: r.view.queues}
	if len(r.view.layout) == 0 {
		s.unknown = &target{route: r, condition: down, cause: unavailable("", r.view.err), failingFor: time.Since(r.emptySince)}
		s.unknown.pending = r.fetchedAt.IsZero()
	}
	for i := range r.view.brokers {
		t := r.target(&r.view.brokers[i])
		if outcome, ok := failed[t.broker]; ok {
			t.condition, t.cause, t.pending = down, outcome, false
		}
		r.failing = r.failing || t.condition != healthy
		s.targets = append(s.targets, t)
	}
	return s
}

func (r *route) target(s *viewBroker) *target {
	t := &target{viewBroker: *s, route: r, topicType: r.topicType}
	if s.broker == nil {
		name := r.cluster.qualify(s.Broker)
		absent := fmt.Errorf("broker %s has left the topic's route; its order keys wait for it for up to %s", name, r.options.MaxWait)
		t.condition, t.cause, t.failingFor = down, unavailable(name, cmp.Or(r.view.err, absent)), s.absentFor(r.options.Memory.Now())
		return t
	}

	outage, stalled := s.broker.health()
	backoff := r.backoff(s.broker)
	t.failingFor = failingFor(outage, backoff)
	switch {
	case outage != nil:
		t.condition, t.cause = down, unavailable(outage.latest.Endpoint, outage.notSent())
	case backoff != nil && time.Since(backoff.latestAt) < backoffFor:
		t.condition, t.cause = degraded, backoff.latest
	case stalled:
		t.condition, t.cause.Err = degraded, fmt.Errorf("broker %s has been silent for %s", r.cluster.qualify(s.Broker), stallAfter)
	case backoff != nil && time.Since(backoff.trialAt) < backoffFor:
		t.condition, t.cause, t.pending = degraded, backoff.latest, true
	}
	return t
}

// failingFor is how long a broker of the current view has been failing.
func (r *route) failingFor(name string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, s := range r.view.brokers {
		if s.Broker == name {
			return r.target(&r.view.brokers[i]).failingFor
		}
	}
	return 0
}
