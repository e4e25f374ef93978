package faults

import (
	"fmt"
	"slices"
	"time"
)

// harmlessRestart is how long Redis can be away and cost no node its lease. One
// has 4 s or more to run, of which a node may need 2 s to connect again.
const harmlessRestart = 2 * time.Second

// unexplainedRepeats wants a fault of its own for every delivery of a message but one.
func (l *life) unexplainedRepeats(faults []Fault) string {
	if len(l.deliveries) < 2 {
		return ""
	}
	// The fault whose reach ends first chooses first, which explains the most.
	faults = slices.SortedFunc(slices.Values(faults), func(a, b Fault) int { return a.reach().Compare(b.reach()) })
	copies := slices.Clone(l.deliveries)
	for _, f := range faults {
		if i := slices.IndexFunc(copies, f.caught); i >= 0 {
			copies = slices.Delete(copies, i, i+1)
		}
	}
	if len(copies) > 1 {
		return fmt.Sprintf("it arrived %d times, and faults explain %d repeats", len(l.deliveries), len(l.deliveries)-len(copies))
	}
	return ""
}

// caught reports whether the fault could have kept this copy from being recorded as delivered.
func (f Fault) caught(a *Arrival) bool {
	switch {
	case f.Kind == StopNode, f.Kind == HangWebhook, f.Kind.cuts():
		return false
	case f.Kind == KillBroker && OnWebhook(a.Topic), f.Kind == KillWebhook && !OnWebhook(a.Topic):
		return false
	case f.Kind == RestartRedis && f.End.Sub(f.Start) < harmlessRestart:
		return false
	case f.After != nil && !f.After.Names[a.Name()]:
		return false
	}
	// A store time is rounded down to the millisecond.
	recordedBefore := a.StoredAt.Before(f.Before.Start.Truncate(time.Millisecond)) && !f.Before.Names[a.Name()]
	return !recordedBefore && !a.Due.After(f.Struck) && !a.StoredAt.After(f.reach())
}

// reach is the latest that a destination can get what was in flight at the fault.
func (f Fault) reach() time.Time {
	switch f.Kind {
	case KillBroker:
		return f.Struck
	case FreezeNode:
		return f.End.Add(sendTime) // A send that had begun goes on when its node wakes.
	default:
		return f.Struck.Add(sendTime)
	}
}
