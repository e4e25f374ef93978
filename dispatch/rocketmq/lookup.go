package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/remoting"
)

const (
	memoryTimeout = 3 * time.Second
	// createdQueues is how many queues a topic gets, on each broker, when its first message creates it.
	createdQueues = 4
)

// lookup is one fetch of a route, shared by all who need it.
type lookup struct {
	done chan struct{}
	// patienceEnds is when attempts go on without it, so that one cluster's
	// name servers can't hold up the other clusters.
	patienceEnds time.Time
}

func (l *lookup) await(ctx context.Context) {
	select {
	case <-l.done:
	case <-time.After(time.Until(l.patienceEnds)):
	case <-ctx.Done():
	}
}

// fetch asks the name servers and the memory, and returns the view that succeeds old.
func (r *route) fetch(ctx context.Context, old *view) *view {
	brokers, routeErr := r.cluster.nameServers.Route(ctx, r.topic)
	missing := errors.Is(routeErr, remoting.ErrNoTopic)
	if routeErr != nil && !missing {
		r.cluster.nameServerLost()
	}
	if routeErr != nil && old.err == nil && (!missing || !old.borrowed) {
		// Brokers outlive their name servers, and one that has restarted knows
		// no topic for up to 30 seconds. If they are gone too, a send will show it.
		r.saveOutages(ctx, old)
		return old
	}
	if routeErr == nil && r.cluster.mayLackBrokers() {
		brokers = withUnregistered(brokers, old)
	}

	known, stored, err := r.recall(ctx, old)
	if err != nil {
		return &view{err: fmt.Errorf("can't read where the keys of the topic %q go: %w", r.topic, err)}
	}
	now := r.options.Memory.Now()
	var next *view
	if template := r.template(ctx, missing); len(template) > 0 &&
		// A broker that is merely away is no reason to create its topic elsewhere.
		(known.overlaps(layoutOf(template)) || !known.expects(now, r.options.MaxWait)) {
		next = r.newView(layoutOf(template), template, nil)
		next.borrowed = true
	} else {
		next = r.newView(known.follow(layoutOf(brokers), now, r.options.MaxWait, r.failingFor), brokers, routeErr)
	}
	if !slices.Equal(stored, next.lasting()) {
		next.unsaved = r.save(ctx, next.lasting()) != nil
	}

	if len(old.layout) == 0 {
		old = r.newView(known, nil, nil)
	}
	r.reportChange(old, next)
	return next
}

// withUnregistered adds the brokers of the last view that the route lacks, and that have not failed.
func withUnregistered(route []remoting.Broker, last *view) []remoting.Broker {
	for _, s := range last.seats {
		listed := slices.ContainsFunc(route, func(b remoting.Broker) bool { return b.Name == s.Broker })
		if !listed && !last.borrowed && s.broker != nil && s.broker.stats().Up {
			route = append(route, remoting.Broker{Name: s.Broker, Master: s.broker.connection().Addr(), WriteQueues: s.Queues})
		}
	}
	slices.SortFunc(route, func(a, b remoting.Broker) int { return strings.Compare(a.Name, b.Name) })
	return route
}

// saveOutages tells other nodes how long brokers have been down, when no name server can.
func (r *route) saveOutages(ctx context.Context, v *view) {
	known, stored, err := r.recall(ctx, v)
	if err != nil {
		return
	}
	next := slices.Clone(known)
	for _, s := range v.seats {
		i := slices.IndexFunc(next, func(other share) bool { return other.Broker == s.Broker })
		switch {
		case i < 0 || s.broker == nil:
		case s.broker.stats().Up:
			next[i].AwaySinceMs = 0
		case next[i].AwaySinceMs == 0:
			next[i].AwaySinceMs = r.options.Memory.Now().Add(-r.failingFor(s.Broker)).UnixMilli()
		}
	}
	if !v.borrowed && !slices.Equal(stored, next) {
		_ = r.save(ctx, next) // The next lookup tries again.
	}
}

// template returns the brokers that would create a missing topic for its first message.
func (r *route) template(ctx context.Context, missing bool) []remoting.Broker {
	if !missing {
		return nil
	}
	brokers, _ := r.cluster.nameServers.Route(ctx, remoting.TemplateTopic) // Without it, the topic is just missing.
	for i := range brokers {
		brokers[i].WriteQueues = min(brokers[i].WriteQueues, createdQueues)
	}
	return brokers
}

// recall returns the layout to go on from, and the one in the memory. That one
// comes first, since this node may not have looked for a long time.
func (r *route) recall(ctx context.Context, old *view) (known, stored layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	data, err := r.options.Memory.LoadLayout(ctx, r.cluster.qualify(r.topic))
	if err != nil && len(old.layout) == 0 {
		return nil, nil, err
	}
	if err != nil {
		return old.lasting(), old.lasting(), nil
	}
	if json.Unmarshal(data, &stored) != nil || !stored.valid() {
		stored = nil
	}
	if len(stored) == 0 || old.unsaved {
		return old.lasting(), stored, nil
	}
	return stored, stored, nil
}

func (r *route) save(ctx context.Context, l layout) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	return r.options.Memory.SaveLayout(ctx, r.cluster.qualify(r.topic), data)
}
