package scheduler

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

// tickets are one poller's places in the queues of a destination's two pacers.
type tickets = byAttempt[ticket]

// allowance is how many messages one claim may take, given the health of its topic and destination.
type allowance struct {
	redisstore.Mix
	// most bounds untried messages and retries together.
	most int
	// askAgainAt is set if nothing may be claimed now.
	askAgainAt time.Time

	// The gates (probe.go) that were entered and the pacers that were drawn on, for [health.spend].
	// shared is a gate that untried messages and retries pass together.
	topic       *topicHealth
	destination *destinationHealth
	shared      *gate
	gates       byAttempt[*gate]
	pacers      byAttempt[*pacer]
}

// admit cuts what a claim wants down to what may be sent now. Unless askAgainAt is set,
// the caller must call [health.spend] after the claim.
func (h *health) admit(a topicKey, wanted redisstore.Mix, places *tickets, now time.Time) allowance {
	h.mu.Lock()
	defer h.mu.Unlock()
	t, d := h.topics[a.topic], h.destinations[a.destination]
	granted := allowance{Mix: wanted, most: redisstore.MaxClaimMessages, topic: t, destination: d}
	switch {
	case d == nil:
	case t != nil && now.Before(t.heldUntil):
		return allowance{askAgainAt: t.heldUntil}
	case d.isUnreachable():
		granted.probe(&d.gate, now)
	case t == nil:
	case t.outage != nil && t.outage.down:
		granted.probe(&t.outage.gates.retries, now)
	default:
		granted.separately(places, now)
	}
	return granted
}

// probe admits one message, untried or a retry, if the gate is open.
func (g *allowance) probe(through *gate, now time.Time) {
	g.askAgainAt = through.enter(now, g.destination.resetAt)
	if g.askAgainAt.IsZero() {
		g.shared, g.most = through, 1
	}
}

// separately limits untried messages and retries apart, for a destination that responds. In
// an outage it may be failing only some order keys, so the probes of untried messages stay
// frequent and double in size, to reach a healthy key soon.
func (g *allowance) separately(places *tickets, now time.Time) {
	t, d := g.topic, g.destination
	if o := t.outage; o != nil {
		g.gates = byAttempt[*gate]{&o.gates.untried, &o.gates.retries}
		g.Untried, g.Retries = min(g.Untried, 1<<min(o.gates.untried.probes, 30), maxProbeMessages), min(g.Retries, 1)
	}
	var waits byAttempt[time.Time]
	g.pacers.untried = t.overload.untried.pacer(&d.pacers.untried, &places.untried, now)
	g.pacers.retries = t.overload.retries.pacer(&d.pacers.retries, &places.retries, now)
	g.Untried, waits.untried = d.pass(g.Untried, g.gates.untried, g.pacers.untried, &places.untried, now)
	g.Retries, waits.retries = d.pass(g.Retries, g.gates.retries, g.pacers.retries, &places.retries, now)
	if g.Mix == (redisstore.Mix{}) {
		g.askAgainAt = earlier(waits.untried, waits.retries)
	}
}

// pass returns how many of the wanted messages get through a gate and a pacer, either of
// which may be nil. If none does, it says when to ask again.
func (d *destinationHealth) pass(wanted int, g *gate, p *pacer, place *ticket, now time.Time) (messages int, askAgainAt time.Time) {
	if wanted == 0 {
		return 0, time.Time{}
	}
	if g != nil {
		if at := g.enter(now, d.resetAt); !at.IsZero() {
			return 0, at
		}
	}
	if p != nil {
		wanted, askAgainAt = p.take(wanted, place, now)
	}
	if g != nil && wanted == 0 {
		g.busy = false
	}
	return wanted, askAgainAt
}

// spend shuts the gates that a claim has sent a probe through, and gives the pacers back
// what the claim didn't use.
func (h *health) spend(g allowance, claimed redisstore.Mix, now time.Time) {
	d := g.destination
	if d == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	leave := func(through *gate, allowed, used int, opensAt func() time.Time) {
		if through == nil || allowed == 0 {
			return
		}
		through.busy = false
		if used > 0 {
			through.shut(now, opensAt())
		}
	}
	leave(g.shared, 1, claimed.Untried+claimed.Retries, func() time.Time {
		if g.shared == &d.gate {
			return now.Add(d.gate.nextWait())
		}
		return d.probeTime(g.topic, now, g.shared.nextWait())
	})
	leave(g.gates.untried, g.Untried, claimed.Untried, func() time.Time { return now.Add(firstProbeWait) })
	leave(g.gates.retries, g.Retries, claimed.Retries, func() time.Time { return d.probeTime(g.topic, now, g.gates.retries.nextWait()) })
	if g.pacers.untried != nil {
		g.pacers.untried.serve(float64(g.Untried - claimed.Untried))
	}
	if g.pacers.retries != nil {
		g.pacers.retries.serve(float64(g.Retries - claimed.Retries))
	}
}
