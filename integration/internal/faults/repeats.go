package faults

import (
	"fmt"
	"slices"
	"time"
)

// harmlessRestart is how long Redis can be away and cost no node its lease. One
// has 4 s or more to run, of which a node may need 2 s to connect again.
const harmlessRestart = 2 * time.Second

// unexplainedRepeats checks that each repeated delivery is explained by a fault of its own.
func (l *lifecycle) unexplainedRepeats(faults []Fault) string {
	if len(l.deliveries) < 2 {
		return ""
	}
	// Matching the faults in the order in which their reach ends explains the most repeats.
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
	return !recordedBefore && !a.Due.After(f.Effective) && !a.StoredAt.After(f.reach())
}

// reach is the latest that a destination can get what was in flight at the fault.
func (f Fault) reach() time.Time {
	switch f.Kind {
	case KillBroker:
		return f.Effective
	case FreezeNode:
		return f.End.Add(sendTime) // A send that had begun goes on when its node wakes.
	default:
		return f.Effective.Add(sendTime)
	}
}
