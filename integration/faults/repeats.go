package faults

import (
	"fmt"
	"slices"
	"time"
)

const (
	// flightTime is the longest that a send, or the recording of it, may take on
	// a loaded machine while nothing is broken. Either usually takes milliseconds.
	flightTime = 2 * time.Second
	// harmlessRestart is how long Redis can be away and cost no node its lease. One
	// has 4 s or more to run, of which a node may need 2 s to connect again.
	harmlessRestart = 2 * time.Second
)

// unexplainedRepeats wants a fault of its own for every copy of a message but one.
func (l *life) unexplainedRepeats(faults []Fault) string {
	if len(l.arrivals) < 2 {
		return ""
	}
	// The fault whose reach ends first chooses first, which explains the most.
	faults = slices.SortedFunc(slices.Values(faults), func(a, b Fault) int { return a.reach().Compare(b.reach()) })
	copies := slices.Clone(l.arrivals)
	for _, f := range faults {
		if i := slices.IndexFunc(copies, f.caught); i >= 0 {
			copies = slices.Delete(copies, i, i+1)
		}
	}
	if len(copies) > 1 {
		return fmt.Sprintf("it arrived %d times, and faults explain %d repeats", len(l.arrivals), len(l.arrivals)-len(copies))
	}
	return ""
}

// caught reports whether the fault could have kept this copy from being recorded as delivered.
func (f Fault) caught(a *Arrival) bool {
	switch {
	case f.Kind == StopNode, f.Kind == CutRedis, f.Kind == CutAPI:
		return false
	case f.Kind == RestartRedis && f.End.Sub(f.Start) < harmlessRestart:
		return false
	case f.InFlight != nil && !f.InFlight[a.ID]:
		return false
	}
	return !a.Due.After(f.Struck) && a.StoredAt.After(f.Start.Add(-flightTime)) && !a.StoredAt.After(f.reach())
}

// reach is the latest that the broker can store what was in flight at the fault.
func (f Fault) reach() time.Time {
	if f.Kind == KillBroker {
		return f.Struck
	}
	if f.Kind == FreezeNode {
		return f.End.Add(flightTime) // A send that had begun goes on when its node wakes.
	}
	return f.Struck.Add(flightTime)
}
