package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A route is looked up only when it is used, and in the background.
const (
	refreshEvery = 10 * time.Second
	// troubledRefreshEvery applies while a broker is failing or away.
	troubledRefreshEvery = time.Second
	// A broker that is away is looked for even while its topic is quiet, for as long as it
	// keeps its place. If its return went unseen, its next outage would get no wait.
	watchEvery = 2 * time.Second
	// extraLookupsPerSecond bounds each of those two kinds over all of a cluster's topics,
	// which are all in trouble at once when a broker or the name servers are away.
	extraLookupsPerSecond = 50
	// An attempt waits for the first lookup, and briefly for one after a quiet spell.
	firstPatience = 2 * time.Second
	stalePatience = 250 * time.Millisecond
)

// route is one topic in one cluster.
type route struct {
	cluster *Cluster
	topic   string
	options *Options

	mu        sync.Mutex
	view      *view
	fetchedAt time.Time
	lookup    *lookup
	troubled  bool
	watching  bool
	// emptySince is when the view last had no broker at all, not even one that is away.
	emptySince time.Time
	setbacks   map[*broker]*setback
}

func newRoute(cluster *Cluster, topic string, options *Options) *route {
	return &route{
		cluster: cluster, topic: topic, options: options,
		view:       &view{err: fmt.Errorf("the RocketMQ name servers have given no route for the topic %q yet", topic)},
		emptySince: time.Now(),
		setbacks:   map[*broker]*setback{},
	}
}

// refresh starts a lookup if one is due. It returns one that is worth waiting for.
func (r *route) refresh() *lookup {
	r.mu.Lock()
	defer r.mu.Unlock()
	age, every := time.Since(r.fetchedAt), refreshEvery
	if r.troubled {
		every = troubledRefreshEvery
	}
	if r.lookup == nil && age >= every && (age >= refreshEvery || r.cluster.troubledLookups.Allow()) {
		var patience time.Duration
		if r.fetchedAt.IsZero() {
			patience = firstPatience
		} else if age >= 2*every {
			patience = stalePatience
		}
		r.startLookup(patience)
	}
	if r.lookup == nil || !time.Now().Before(r.lookup.patienceEnds) {
		return nil
	}
	return r.lookup
}

func (r *route) startLookup(patience time.Duration) {
	old, l := r.view, &lookup{done: make(chan struct{}), patienceEnds: time.Now().Add(patience)}
	started := r.cluster.chore(func(ctx context.Context) {
		defer close(l.done)
		next := r.fetch(ctx, old)
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(old.layout) > 0 {
			r.emptySince = time.Now()
		}
		r.view, r.fetchedAt, r.lookup, r.troubled = next, time.Now(), nil, next.err != nil
		r.cluster.noteAbsent(r, next.absent(r.options.Memory.Now(), r.options.MaxWait))
		if !r.watching && r.awaitsBroker() {
			r.watching = r.cluster.chore(r.watch)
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
	return slices.ContainsFunc(r.view.layout, func(s share) bool { return s.AwaySinceMs != 0 && s.awayFor(now) < placeKeptFor })
}

func (r *route) watch(ctx context.Context) {
	for watching := true; watching; {
		select {
		case <-time.After(watchEvery):
		case <-ctx.Done():
			return
		}
		if r.cluster.watchLookups.Wait(ctx) != nil {
			return
		}
		r.mu.Lock()
		watching = r.awaitsBroker()
		if r.watching = watching; watching && r.lookup == nil {
			r.startLookup(0)
		}
		r.mu.Unlock()
	}
}

// site returns the cluster as it stands now.
func (r *route) site(failed failures) *site {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &site{name: r.cluster.name, queues: r.view.queues}
	if len(r.view.layout) == 0 {
		s.unknown = &target{route: r, condition: down, trouble: unavailable("", r.view.err), failingFor: time.Since(r.emptySince)}
		s.unknown.undecided = r.fetchedAt.IsZero()
	}
	for i := range r.view.seats {
		t := r.target(&r.view.seats[i])
		if outcome, ok := failed[t.broker]; ok {
			t.condition, t.trouble, t.undecided = down, outcome, false
		}
		r.troubled = r.troubled || t.condition != healthy
		s.targets = append(s.targets, t)
	}
	return s
}

func (r *route) target(s *seat) *target {
	t := &target{seat: *s, route: r}
	if s.broker == nil {
		name := r.cluster.qualify(s.Broker)
		away := fmt.Errorf("broker %s has left the topic's route; its order keys wait for it for up to %s", name, r.options.MaxWait)
		t.condition, t.trouble, t.failingFor = down, unavailable(name, cmp.Or(r.view.err, away)), s.awayFor(r.options.Memory.Now())
		return t
	}

	outage, stalled := s.broker.health()
	setback := r.setback(s.broker)
	t.failingFor = failingFor(outage, setback)
	switch {
	case outage != nil:
		t.condition, t.trouble = down, unavailable(outage.latest.Endpoint, outage.notSent())
	case setback != nil && time.Since(setback.latestAt) < restFor:
		t.condition, t.trouble = shaky, setback.latest
	case stalled:
		t.condition, t.trouble.Err = shaky, fmt.Errorf("broker %s has been silent for %s", r.cluster.qualify(s.Broker), stallAfter)
	case setback != nil && time.Since(setback.trialAt) < restFor:
		t.condition, t.trouble, t.undecided = shaky, setback.latest, true
	}
	return t
}

// failingFor is how long a broker of the current view has been failing.
func (r *route) failingFor(name string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, s := range r.view.seats {
		if s.Broker == name {
			return r.target(&r.view.seats[i]).failingFor
		}
	}
	return 0
}
