package scheduler

import "time"

// The pace of probes, for a whole node.
const (
	firstProbeWait = 100 * time.Millisecond
	lastProbeWait  = time.Second
	// probeEachWithin is the longest that a failing topic goes without a probe, however many share its destination's.
	probeEachWithin = 30 * time.Second
	// maxProbeMessages bounds a probe of untried messages.
	maxProbeMessages = 64
	// gateBusyWait is how long a shard waits while another finds out whether it has anything to probe with.
	gateBusyWait = 20 * time.Millisecond
)

// gate lets one probe through at a time, of all a node's shards.
type gate struct {
	shutAt, opensAt time.Time
	probes          int
	// busy is set from a probe's admission until its claim has returned.
	busy bool
}

// enter takes the gate, or else returns when to try again. What shut it before a reset no longer counts.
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

// nextWait is ever longer.
func (g *gate) nextWait() time.Duration {
	return backoff{firstProbeWait, lastProbeWait}.wait(g.probes + 1)
}

func (g *gate) shut(now, until time.Time) {
	g.probes++
	g.shutAt, g.opensAt = now, until
}
