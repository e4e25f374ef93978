package faults

import (
	"fmt"
	"slices"
	"time"
)

// early checks that each answer's due time is the one that was asked for, that each arrival's
// due time comes from a call that could have set it last, and that none arrived before then.
func (l *lifecycle) early() string {
	for _, c := range l.calls {
		if c.Verb != Cancel && c.hasAnswer() && !c.allows(c.Due) {
			return fmt.Sprintf("a %s was answered with the due time %s, which it didn't ask for", c.Verb, clock(c.Due))
		}
	}
	if l.origin == nil || !l.origin.mayApply() {
		return "" // That breaks another rule.
	}
	for _, a := range l.arrivals {
		switch {
		case a.StoredAt.Before(a.Due):
			return fmt.Sprintf("it arrived %s before it was due", a.Due.Sub(a.StoredAt))
		case len(l.setters(a.Due)) == 0:
			return fmt.Sprintf("it arrived as due at %s, which is not the time that was last asked for", clock(a.Due))
		}
	}
	return ""
}

// allows reports whether the call asked for this due time. A delay counts from
// some moment of the call, rounded up to the millisecond.
func (c *Call) allows(due time.Time) bool {
	if !c.At.IsZero() {
		return due.Equal(c.At)
	}
	from := due.Add(-c.Delay)
	return !from.Before(c.Start) && (c.Outcome == Unknown || !from.After(c.End.Add(time.Millisecond)))
}

// setters returns the calls that asked for this due time, and could have been the last to set one.
func (l *lifecycle) setters(due time.Time) (calls []*Call) {
	for _, c := range l.calls {
		gives := c.hasAnswer() && c.Due.Equal(due) || !c.hasAnswer() && c.mayApply() && c.allows(due)
		if c.Verb != Cancel && gives && !l.overruled(c) {
			calls = append(calls, c)
		}
	}
	return calls
}

// overruled reports whether a reschedule surely took effect after the call did.
func (l *lifecycle) overruled(c *Call) bool {
	return slices.ContainsFunc(l.calls, func(later *Call) bool {
		return later.Verb == Reschedule && later.Outcome == Done &&
			(c.Verb.creates() || c.Outcome == Done && c.End.Before(later.Start))
	})
}
