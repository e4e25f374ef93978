package faults

import (
	"fmt"
	"slices"
	"time"
)

// CatchUp is how long a message may be overdue while nothing is broken. It is the
// longest backoff, which is 30 s by default, and time to work off a backlog.
const CatchUp = 45 * time.Second

// stalled checks that the message was never overdue for longer than CatchUp at a time when
// there was no fault, and its topic wasn't paused.
func (l *lifecycle) stalled(faults []Fault, pauses map[string][]pause) string {
	if l.waiting() {
		return fmt.Sprintf("it is still %s, %s after the faults ended", l.end, CatchUp)
	}
	if l.origin == nil || len(l.deliveries) == 0 {
		return ""
	}
	first := l.deliveries[0]
	overdue := span{first.Due, first.StoredAt}
	for _, c := range l.calls {
		if c.Verb != Cancel && c.mayApply() && c.Start.Before(first.StoredAt) {
			overdue.from = latest(overdue.from, c.End)
		}
	}
	var excuses []span
	for _, f := range faults {
		excuses = append(excuses, span{f.Start, f.End})
	}
	for _, p := range pauses[first.Topic] {
		excuses = append(excuses, p.possible)
	}
	if wait := overdue.longestGap(excuses); wait > CatchUp {
		return fmt.Sprintf("it was overdue for %s while nothing was broken", wait.Round(time.Millisecond))
	}
	return ""
}

// longestGap returns the longest stretch of s that none of the others touches. It sorts them.
func (s span) longestGap(others []span) (longest time.Duration) {
	slices.SortFunc(others, func(a, b span) int { return a.from.Compare(b.from) })
	from := s.from
	for _, other := range others {
		if other.from.Before(s.to) {
			longest, from = max(longest, other.from.Sub(from)), latest(from, other.to)
		}
	}
	return max(longest, s.to.Sub(from))
}
