package rocketmq

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Memory is where nodes share each topic's layout: the brokers that its order keys are spread over. A
// *store.Store is one.
type Memory interface {
	// LoadLayout returns what was last saved under the name, or nil.
	LoadLayout(ctx context.Context, name string) ([]byte, error)
	SaveLayout(ctx context.Context, name string, layout []byte) error
	// Now reads a clock that the nodes share.
	Now() time.Time
}

type noMemory struct{}

func (noMemory) LoadLayout(context.Context, string) ([]byte, error) { return nil, nil }
func (noMemory) SaveLayout(context.Context, string, []byte) error   { return nil }
func (noMemory) Now() time.Time                                     { return time.Now() }

// layout lists, by name, the brokers of one cluster that a topic's keys are
// spread over. It is the route, plus the brokers that have left it lately: a
// name server drops a dead broker at once, and a hash over what remains would
// move nearly every key, and move it again when the broker returns.
//
// Its JSON is stored in Redis, so its field names must not change.
type layout []layoutEntry

type layoutEntry struct {
	Broker string `json:"broker"`
	Queues int    `json:"queues"`
	// AbsentSinceMs is when the broker left the route, by [Memory.Now]. It is zero while it is there.
	AbsentSinceMs int64 `json:"away_since_ms,omitempty"`
	// Uncreated says that the broker lacks the topic so far, and will create it for its first message.
	Uncreated bool `json:"uncreated,omitempty"`
}

func (s layoutEntry) absentFor(now time.Time) time.Duration {
	if s.AbsentSinceMs == 0 {
		return 0
	}
	return now.Sub(time.UnixMilli(s.AbsentSinceMs))
}

// layoutOf returns those of a route's brokers that can be written to.
func layoutOf(route []protocol.Broker) layout {
	var l layout
	for _, broker := range route {
		if broker.WriteQueues > 0 {
			l = append(l, layoutEntry{Broker: broker.Name, Queues: broker.WriteQueues})
		}
	}
	return l
}

// registrationWindow is how long a name server that has just started may lack a running broker, which
// registers every 30 seconds.
const registrationWindow = 45 * time.Second

// keepAbsentFor is how long an absent broker stays in a layout. Its own keys wait for less than that,
// but no other broker's keys move meanwhile.
const keepAbsentFor = 24 * time.Hour

// next returns the layout that succeeds l, given the brokers that are in the route now. failingFor says
// how long one had been failing before it left.
func (l layout) next(present layout, now time.Time, maxWait time.Duration, failingFor func(broker string) time.Duration) layout {
	if len(present) > 0 && !l.overlaps(present) {
		l = nil // These are other brokers altogether, so no key can stay.
	}
	next := slices.Clone(present)
	firstBack := len(present) > 0 && !slices.ContainsFunc(l, func(s layoutEntry) bool { return s.AbsentSinceMs == 0 })
	for _, old := range l {
		if present.has(old.Broker) {
			continue
		}
		if old.AbsentSinceMs == 0 {
			old.AbsentSinceMs = now.Add(-failingFor(old.Broker)).UnixMilli()
		}
		if firstBack {
			// Perhaps only the name servers were down, so the others get time to register again.
			old.AbsentSinceMs = max(old.AbsentSinceMs, now.Add(registrationWindow-maxWait).UnixMilli())
		}
		// The last brokers are kept, as a record of how long the cluster has been down.
		if old.absentFor(now) < max(maxWait, keepAbsentFor) || len(present) == 0 {
			next = append(next, old)
		}
	}
	slices.SortFunc(next, func(a, b layoutEntry) int { return strings.Compare(a.Broker, b.Broker) })
	return next
}

// withoutRetired drops the brokers that have been closed to writes for maxWait. One that
// is running, and is in the route with no queue to write to, is being removed on purpose.
func (l layout) withoutRetired(route []protocol.Broker, now time.Time, maxWait time.Duration) layout {
	if len(layoutOf(route)) == 0 {
		return l
	}
	return slices.DeleteFunc(slices.Clone(l), func(s layoutEntry) bool {
		return s.absentFor(now) >= maxWait && slices.ContainsFunc(route, func(b protocol.Broker) bool { return b.Name == s.Broker && b.Master != "" })
	})
}

func (l layout) has(broker string) bool {
	return slices.ContainsFunc(l, func(s layoutEntry) bool { return s.Broker == broker })
}

func (l layout) overlaps(other layout) bool {
	return slices.ContainsFunc(l, func(s layoutEntry) bool { return other.has(s.Broker) })
}

// expects reports whether any broker is present, or has been absent for less than maxWait.
func (l layout) expects(now time.Time, maxWait time.Duration) bool {
	return slices.ContainsFunc(l, func(s layoutEntry) bool { return s.absentFor(now) < maxWait })
}

// valid guards against a stored layout that something else has written.
func (l layout) valid() bool {
	total := 0
	for _, s := range l {
		total += s.Queues
		if s.Queues < 1 || s.Queues > protocol.MaxQueues || total > protocol.MaxQueues {
			return false
		}
	}
	return true
}

// The rest of this file is about topics that brokers create automatically. A broker does so only when it
// gets a message, so such a topic's route grows one broker at a time, and a hash over it would move keys
// at each step. Its layout therefore has all those brokers from the start, as Uncreated.

// createdQueues is how many queues a topic gets, on each broker, when its first message creates it.
const createdQueues = 4

func (s layoutEntry) created() bool   { return !s.Uncreated }
func (s layoutEntry) uncreated() bool { return s.Uncreated }

func (l layout) awaitsCreation() bool { return slices.ContainsFunc(l, layoutEntry.uncreated) }

// template returns the brokers that would create a missing topic for its first message.
func (r *route) template(ctx context.Context) []protocol.Broker {
	brokers, _ := r.cluster.nameServers.Route(ctx, protocol.TemplateTopic) // Without it, the topic is just missing.
	for i := range brokers {
		brokers[i].WriteQueues = min(brokers[i].WriteQueues, createdQueues)
	}
	return slices.DeleteFunc(brokers, func(b protocol.Broker) bool { return b.WriteQueues == 0 })
}

// withoutSuperseded drops the uncreated brokers if the route is not what automatic creation would have
// made. An operator has then set the topic up, and keys move in any case.
func (l layout) withoutSuperseded(route []protocol.Broker) layout {
	for _, listed := range layoutOf(route) {
		if !slices.ContainsFunc(l, func(s layoutEntry) bool { return s.Broker == listed.Broker && s.Queues == listed.Queues }) {
			return slices.DeleteFunc(slices.Clone(l), layoutEntry.uncreated)
		}
	}
	return l
}

// creators returns the layout to go on from, and those of the template's brokers that are still to
// create the topic. If the topic exists nowhere, that is all of them, and the layout starts afresh.
func (l layout) creators(route, template []protocol.Broker, now time.Time, maxWait time.Duration) (layout, []protocol.Broker) {
	remaining := slices.DeleteFunc(slices.Clone(template), func(b protocol.Broker) bool {
		return indexOf(route, b.Name) >= 0 || !slices.ContainsFunc(l, func(s layoutEntry) bool { return s.Broker == b.Name && s.Uncreated })
	})
	if len(remaining) > 0 || len(route) > 0 || len(template) == 0 {
		return l, remaining
	}
	// A broker that is only down for now is no reason to create its topic elsewhere.
	if !l.overlaps(layoutOf(template)) && l.expects(now, maxWait) {
		return l, nil
	}
	return nil, template
}
