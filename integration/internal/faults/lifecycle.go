package faults

import (
	"cmp"
	"slices"

	"github.com/delayd/delayd/message"
)

// lifecycle is all that a history knows of one message. Each rule is a method that returns what
// is wrong with the message, or the empty string.
type lifecycle struct {
	name Name
	// origin is the call that created it, and is nil if none did.
	origin *Call
	// calls are the origin, cancels and reschedules.
	calls []*Call
	// replacement is the call that created the next version, if there is one.
	replacement *Call
	// successorSeen is set if the next version arrived, or was still live after the round.
	successorSeen bool
	// arrivals are in the order that the destination got them, and deliveries are those that it acknowledged.
	arrivals, deliveries []*Arrival
	// end is empty if the store wasn't asked.
	end message.State
}

// lifecycles groups a history by message.
func (h *History) lifecycles() []*lifecycle {
	var lifecycles []*lifecycle
	byName := map[Name]*lifecycle{}
	of := func(name Name) *lifecycle {
		if byName[name] == nil {
			byName[name] = &lifecycle{name: name, end: h.Ends[name]}
			lifecycles = append(lifecycles, byName[name])
		}
		return byName[name]
	}
	calls := slices.Clone(h.Calls)
	for _, s := range h.Schedules {
		calls = append(calls, s.ticks()...)
	}
	for i := range calls {
		call := &calls[i]
		l := of(call.Name)
		if l.calls = append(l.calls, call); call.Verb.creates() {
			l.origin = call
		}
		if call.Verb == Replace {
			of(call.Replaces).replacement = call
		}
	}
	for i := range h.Arrivals {
		l := of(h.Arrivals[i].Name())
		l.arrivals = append(l.arrivals, &h.Arrivals[i])
	}
	for _, l := range lifecycles {
		slices.SortFunc(l.arrivals, func(a, b *Arrival) int {
			return cmp.Or(a.StoredAt.Compare(b.StoredAt), cmp.Compare(a.Offset, b.Offset))
		})
		l.deliveries = slices.DeleteFunc(slices.Clone(l.arrivals), func(a *Arrival) bool { return a.Unanswered })
		if l.replacement != nil {
			next := byName[l.replacement.Name]
			l.successorSeen = len(next.arrivals) > 0 || next.end != ""
		}
	}
	return lifecycles
}

// has reports whether a call with the verb had the outcome.
func (l *lifecycle) has(verb Verb, outcome Outcome) bool {
	return slices.ContainsFunc(l.calls, func(c *Call) bool { return c.Verb == verb && c.Outcome == outcome })
}

// createdBy reports whether the message's origin has the verb.
func (l *lifecycle) createdBy(verb Verb) bool { return l.origin != nil && l.origin.Verb == verb }

// accepted reports whether a caller was told that the store has the message.
func (l *lifecycle) accepted() bool {
	return l.origin != nil && l.origin.Outcome == Done || l.has(Reschedule, Done)
}

// waiting reports whether the store still had the message to deliver after the round.
func (l *lifecycle) waiting() bool { return l.end == message.Scheduled || l.end == message.Delivering }

// InDoubt returns the messages whose fate the history leaves open, and the store can tell.
// It can't tell of a replacement with no answer, as the id's receipt may be of either version.
func (h *History) InDoubt() map[Name]message.Ref {
	refs := map[Name]message.Ref{}
	for _, l := range h.lifecycles() {
		open := l.end == "" && !l.has(Cancel, Done) && (len(l.deliveries) == 0 || l.has(Cancel, Unknown))
		if open && (l.createdBy(Submit) || l.has(Replace, Done)) && l.replacement == nil {
			c := l.origin.Content
			refs[l.name] = message.Ref{Topic: c.Topic, ID: c.ID, OrderKey: c.Key}
		}
	}
	return refs
}
