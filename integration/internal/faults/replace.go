package faults

import (
	"fmt"
	"time"
)

// mayBeDisplaced reports whether a replacement took the message's place while it was live, or may have.
func (l *lifecycle) mayBeDisplaced() bool {
	r := l.replacement
	return r != nil && (r.Outcome == Done && r.Displaced || r.Outcome == Unknown && l.successorSeen)
}

// sentThoughReplaced allows only the attempt that was under way when the replacement was answered.
func (l *lifecycle) sentThoughReplaced(faults []Fault) string {
	if l.replacement == nil || l.replacement.Outcome != Done {
		return ""
	}
	answered, afterwards := l.replacement.End, 0
	for _, a := range l.arrivals {
		if !a.mayBeUnderWayAt(answered, faults) {
			return fmt.Sprintf("it arrived %s after it was replaced", a.StoredAt.Sub(answered).Round(time.Millisecond))
		}
		if a.StoredAt.After(answered) {
			afterwards++
		}
	}
	// A frozen node may finish a send that another has since repeated.
	if afterwards > 1 && thawedBy(answered, faults).Equal(answered) {
		return fmt.Sprintf("it arrived %d times after it was replaced", afterwards)
	}
	return ""
}
