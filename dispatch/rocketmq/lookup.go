package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

const memoryTimeout = 3 * time.Second

// lookup is one fetch of a route from the name servers, shared by all attempts that need it.
type lookup struct {
	done chan struct{}
	// waitUntil is when attempts go on without it, so that one cluster's name servers can't hold up the
	// other clusters.
	waitUntil time.Time
}

// fetch asks the name servers and the [Memory], and returns the view that succeeds old.
func (r *route) fetch(ctx context.Context, old *view) *view {
	brokers, routeErr := r.cluster.nameServers.Route(ctx, r.topic)
	missing := errors.Is(routeErr, remoting.ErrNoTopic)
	if routeErr != nil && !missing {
		r.cluster.nameServerLost()
	}
	if routeErr != nil && old.err == nil && (!missing || slices.ContainsFunc(old.layout, layoutEntry.created)) {
		// Brokers outlive their name servers, and one that has restarted knows
		// no topic for up to 30 seconds. If they are gone too, a send will show it.
		r.saveOutages(ctx, old)
		return old
	}
	if routeErr == nil && r.cluster.mayLackBrokers() {
		if old.static && slices.ContainsFunc(brokers, protocol.Broker.IsUnknownHost) {
			return old // It still knows those hosts.
		}
		brokers = withUnregistered(brokers, old)
	}

	known, stored, err := r.load(ctx, old)
	if err != nil {
		return &view{err: fmt.Errorf("can't read where the keys of the topic %q go: %w", r.topic, err)}
	}
	next := r.advance(ctx, old, known, brokers, routeErr)
	if !slices.Equal(stored, next.layout) {
		next.unsaved = r.save(ctx, next.layout) != nil
	}

	if len(old.layout) == 0 {
		old = r.newView(old, known, nil, nil)
	}
	r.reportChange(old, next)
	return next
}

// advance returns the view that succeeds the known layout, given the name servers' answer.
func (r *route) advance(ctx context.Context, old *view, known layout, brokers []protocol.Broker, routeErr error) *view {
	now, maxWait := r.options.Memory.Now(), r.options.MaxWait
	missing := errors.Is(routeErr, remoting.ErrNoTopic)
	var creators []protocol.Broker
	known = known.withoutSuperseded(brokers)
	if missing || routeErr == nil && known.awaitsCreation() {
		known, creators = known.creators(brokers, r.template(ctx), now, maxWait)
	}
	if len(creators) > 0 {
		routeErr = nil
	}
	present := layoutOf(brokers)
	for _, s := range layoutOf(creators) {
		s.Uncreated = true
		present = append(present, s)
	}
	next := known.next(present, now, maxWait, r.failingFor).withoutRetired(brokers, now, maxWait)
	return r.newView(old, next, append(brokers, creators...), routeErr)
}

// withUnregistered adds the healthy brokers of the last view that the route lacks, since a name server
// that has just restarted may not have heard from them yet.
func withUnregistered(route []protocol.Broker, last *view) []protocol.Broker {
	for _, s := range last.brokers {
		if indexOf(route, s.Broker) < 0 && s.created() && s.broker != nil && s.broker.stats().Up {
			route = append(route, protocol.Broker{Name: s.Broker, Master: s.broker.connection().Addr(), WriteQueues: s.Queues})
		}
	}
	slices.SortFunc(route, func(a, b protocol.Broker) int { return strings.Compare(a.Name, b.Name) })
	return route
}

// saveOutages writes to the shared layout how long brokers have been down, for the other nodes. It is
// for when the name servers can't say which brokers have left.
func (r *route) saveOutages(ctx context.Context, v *view) {
	known, stored, err := r.load(ctx, v)
	if err != nil {
		return
	}
	next := slices.Clone(known)
	for _, s := range v.brokers {
		i := slices.IndexFunc(next, func(other layoutEntry) bool { return other.Broker == s.Broker })
		switch {
		case i < 0 || s.broker == nil:
		case s.broker.stats().Up:
			next[i].AbsentSinceMs = 0
		case next[i].AbsentSinceMs == 0:
			next[i].AbsentSinceMs = r.options.Memory.Now().Add(-r.failingFor(s.Broker)).UnixMilli()
		}
	}
	if !slices.Equal(stored, next) {
		_ = r.save(ctx, next) // The next lookup tries again.
	}
}

// load returns the layout to go on from, and the one in the [Memory]. It prefers the stored one, since
// this node may not have looked for a long time.
func (r *route) load(ctx context.Context, old *view) (known, stored layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	data, err := r.options.Memory.LoadLayout(ctx, r.cluster.qualify(r.topic))
	if err != nil && len(old.layout) == 0 {
		return nil, nil, err
	}
	if err != nil {
		return old.layout, old.layout, nil
	}
	if json.Unmarshal(data, &stored) != nil || !stored.valid() {
		stored = nil
	}
	if len(stored) == 0 || old.unsaved {
		return old.layout, stored, nil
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

// reportChange counts and logs a change of queues, since that moves order keys.
func (r *route) reportChange(old, next *view) {
	if len(old.brokers) == 0 || len(next.brokers) == 0 || old.String() == next.String() {
		return
	}
	if old.static != next.static && (old.err != nil || next.err != nil) {
		return // A view with no route behind it doesn't know that the topic is static.
	}
	r.cluster.queueChanges.Add(1)
	r.cluster.log.Warn("a topic's queues have changed; a key that moved can be read out of order until its old queue is drained",
		"topic", r.topic, "from", old.String(), "to", next.String(),
		"keys_moved_percent", percentMoved(r.options.Keyed, old.queues, next.queues))
}

// percentMoved estimates, from a sample, how many order keys get another queue.
func percentMoved(choose selector.Func, before, after []*queue) int {
	const sample = 1000
	moved := 0
	for i := range uint64(sample) {
		key := strconv.FormatUint(i*0x9e3779b97f4a7c15, 36) // The factor scatters them.
		if *choose(key, before) != *choose(key, after) {
			moved++
		}
	}
	return moved * 100 / sample
}
