package scheduler

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

// The pace of a failing topic's probes, on each shard.
const (
	firstProbeWait   = 100 * time.Millisecond
	lastProbeWait    = 5 * time.Second
	maxProbeMessages = 64
)

// keyedPatience is how long, in a backlog, a claim waits for a full batch of
// keyed messages before it. The next messages are likely to have the same keys,
// and moving them aside until those are free would double Redis's work.
const keyedPatience = 100 * time.Millisecond

// entry is what a poller knows of one topic in its shard.
type entry struct {
	next redisstore.Next
	// outage is the one that the gates belong to.
	outage outage
	// Fresh and held messages have a gate each. Else the retries of a few
	// hopeless messages would use up the probes, and a healthy one would wait.
	fresh, held gate
	// ahead is the batch that the next claim waits for, if any.
	ahead *flight
	// backlogged says that the last claim was full, so the next needs a turn.
	backlogged bool
}

// gate spaces probes.
type gate struct {
	opensAt time.Time
	probes  int
}

// notBefore returns the later of two times, except that never stays never.
func notBefore(t, limit time.Time) time.Time {
	if !t.IsZero() && t.Before(limit) {
		return limit
	}
	return t
}

// follow resets the gates when an outage starts or ends.
func (e *entry) follow(o outage) {
	if e.outage.number != o.number {
		e.fresh, e.held = gate{}, gate{}
	}
	e.outage = o
}

func (e *entry) backsOff() bool {
	return e.outage.number != 0
}

// readyAt returns when the topic is next worth a claim, or the zero time.
func (e *entry) readyAt() time.Time {
	at := earlier(notBefore(e.next.Untried, e.fresh.opensAt), notBefore(e.next.Retry, e.held.opensAt))
	if e.ahead == nil || e.ahead.landed.Load() {
		e.ahead = nil
		return at
	}
	return notBefore(at, e.ahead.claimedAt.Add(keyedPatience))
}

// probe is a claim on a topic that backs off.
type probe struct {
	gate      *gate
	freshOnly bool
	messages  int
	// wait is how long it shuts its gate.
	wait time.Duration
}

// nextProbe is mostly one message, after an ever longer wait. But a destination
// that answers may be failing only some keys. Then probes of untried messages
// stay frequent and grow, so that a healthy key behind those is soon reached.
func (e *entry) nextProbe(now time.Time) probe {
	p := probe{gate: &e.held, messages: 1}
	if at := notBefore(e.next.Untried, e.fresh.opensAt); !at.IsZero() && !at.After(now) {
		p.gate, p.freshOnly = &e.fresh, true
	}
	p.wait = backoff{firstProbeWait, lastProbeWait}.wait(p.gate.probes + 1)
	if p.freshOnly && !e.outage.down {
		p.messages, p.wait = min(1<<min(p.gate.probes, 30), maxProbeMessages), firstProbeWait
	}
	return p
}

func (p probe) sent(now time.Time) {
	p.gate.probes++
	p.gate.opensAt = now.Add(p.wait)
}
