package scheduler

import (
	"math/rand/v2"
	"time"
)

// A probe is a small send that finds out whether an outage has ended. These limits hold for a whole node.
const (
	firstProbeWait = 100 * time.Millisecond
	lastProbeWait  = time.Second
	// probeEachWithin is the longest that a failing topic goes without a probe, however
	// many topics of its destination are failing.
	probeEachWithin = 30 * time.Second
	// maxProbeMessages bounds a probe of untried messages.
	maxProbeMessages = 64
	// gateBusyWait is how long a poller waits while another is claiming a probe.
	gateBusyWait = 20 * time.Millisecond
)

// gate lets one probe through at a time, of all a node's pollers, and then stays shut for a backoff.
type gate struct {
	shutAt, opensAt time.Time
	probes          int
	// busy is set from a probe's allowance until its claim has returned.
	busy bool
}

// enter takes the gate, or else returns when to try again. A gate that was shut
// before resetAt counts as open.
func (g *gate) enter(now, resetAt time.Time) (askAgainAt time.Time) {
	switch {
	case now.Before(g.opensAt) && !g.shutAt.Before(resetAt):
		return g.opensAt
	case g.busy:
		return now.Add(gateBusyWait)
	}
	g.busy = true
	return time.Time{}
}

// nextWait doubles with each probe, up to lastProbeWait.
func (g *gate) nextWait() time.Duration {
	return backoff{firstProbeWait, lastProbeWait}.wait(g.probes + 1)
}

func (g *gate) shut(now, until time.Time) {
	g.probes++
	g.shutAt, g.opensAt = now, until
}

// probeTime returns when a failing topic may send its next probe. The topics of a destination
// take turns, so that they probe no more often than one would, unless there are too many for that.
func (d *destinationHealth) probeTime(t *topicHealth, now time.Time, wait time.Duration) time.Time {
	// A topic that worked while the others failed doesn't queue behind them. It backs off
	// on its own, in proportion to how long it has been failing.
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
