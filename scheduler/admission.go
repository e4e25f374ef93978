package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

// tickets are one shard's places in the lines of a destination's pacers.
type tickets = byKind[ticket]

// admission is what the health of a topic and its destination lets one claim take.
type admission struct {
	redisstore.Mix
	// most bounds both kinds together.
	most int
	// askAgainAt is set if nothing may be claimed now.
	askAgainAt time.Time

	// What [health.spend] must settle: the gates that were entered, and the pacers that were drawn on.
	topic       *topicHealth
	destination *destinationHealth
	shared      *gate
	gates       byKind[*gate]
	pacers      byKind[*pacer]
}

// admit cuts what a claim wants down to what may be sent now. Unless that is nothing, call [health.spend] after the claim.
func (h *health) admit(a account, wanted redisstore.Mix, places *tickets, now time.Time) admission {
	h.mu.Lock()
	defer h.mu.Unlock()
	t, d := h.topics[a.topic], h.destinations[a.destination]
	granted := admission{Mix: wanted, most: redisstore.MaxClaimMessages, topic: t, destination: d}
	switch {
	case d == nil:
	case t != nil && now.Before(t.heldUntil):
		return admission{askAgainAt: t.heldUntil}
	case d.isUnreachable():
		granted.probe(&d.gate, now)
	case t == nil:
	case t.outage != nil && t.outage.down:
		granted.probe(&t.outage.gates.retries, now)
	default:
		granted.byKind(places, now)
	}
	return granted
}

// probe admits one message of either kind, if the gate is open.
func (g *admission) probe(through *gate, now time.Time) {
	if g.askAgainAt = through.enter(now, g.destination.resetAt); g.askAgainAt.IsZero() {
		g.shared, g.most = through, 1
	}
}

// byKind admits to a destination that answers. In an outage it may be failing only some
// keys, so probes of untried messages stay frequent and grow, to reach a healthy key soon.
func (g *admission) byKind(places *tickets, now time.Time) {
	t, d := g.topic, g.destination
	if o := t.outage; o != nil {
		g.gates = byKind[*gate]{&o.gates.untried, &o.gates.retries}
		g.Untried, g.Retries = min(g.Untried, 1<<min(o.gates.untried.probes, 30), maxProbeMessages), min(g.Retries, 1)
	}
	var waits byKind[time.Time]
	g.pacers.untried = t.overload.untried.pacer(&d.pacers.untried, &places.untried, now)
	g.pacers.retries = t.overload.retries.pacer(&d.pacers.retries, &places.retries, now)
	g.Untried, waits.untried = d.pass(g.Untried, g.gates.untried, g.pacers.untried, &places.untried, now)
	g.Retries, waits.retries = d.pass(g.Retries, g.gates.retries, g.pacers.retries, &places.retries, now)
	if g.Mix == (redisstore.Mix{}) {
		g.askAgainAt = earlier(waits.untried, waits.retries)
	}
}

// pacer returns p if the topic must keep to it now. Else it returns nil, and gives up the place in p's line.
func (o *overload) pacer(p *pacer, place *ticket, now time.Time) *pacer {
	if now.Before(o.pacedUntil) && p.showOverload() {
		return p
	}
	p.cancel(place)
	return nil
}

// pass takes messages through a gate and a pacer, either of which may be nil. If it lets none through, it says when to ask again.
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

// spend shuts the gates that a claim has sent a probe through, and gives back what it didn't use.
func (h *health) spend(g admission, claimed redisstore.Mix, now time.Time) {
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
		if through.busy = false; used > 0 {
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

// probeTime returns when a failing topic may send its next probe. The topics of a destination
// take turns, so that they probe no more often than one would, unless there are too many for that.
func (d *destinationHealth) probeTime(t *topicHealth, now time.Time, wait time.Duration) time.Time {
	// One that worked while the others failed doesn't wait behind them, but only about as long as it has failed.
	if t.independent && t.outage != nil && now.Sub(t.outage.since) < probeEachWithin {
		return now.Add(max(wait, now.Sub(t.outage.since)/2))
	}
	at := later(now, d.nextProbeAt).Add(wait)
	if at.Sub(now) > probeEachWithin {
		return now.Add(probeEachWithin - rand.N(probeEachWithin/2))
	}
	d.nextProbeAt = at
	return at
}
