package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	storiesPerRule = 3
	// contextMargin is how long before a message's first event a fault may end, and still be told.
	contextMargin = 7 * time.Second
)

// Explain counts the violations of each rule, and tells the story of the first few.
func Explain(h *History, violations []Violation) string {
	counts, told := map[Rule]int{}, map[Rule]int{}
	for _, v := range violations {
		counts[v.Rule]++
	}
	lifecycles := h.lifecycles()
	var text strings.Builder
	for _, v := range violations {
		if told[v.Rule]++; told[v.Rule] > storiesPerRule {
			continue
		}
		fmt.Fprintf(&text, "broken (%d of %d): %s\n  %s: %s\n", told[v.Rule], counts[v.Rule], v.Rule, v.Names[0], v.Detail)
		var events []event
		for _, l := range lifecycles {
			if slices.Contains(v.Names, l.name) {
				events = append(events, l.events()...)
			}
		}
		for _, e := range withFaults(events, h.Faults) {
			fmt.Fprintf(&text, "    %s  %s\n", clock(e.at), e.what)
		}
	}
	return text.String()
}

type event struct {
	at   time.Time
	what string
}

func (l *lifecycle) events() (events []event) {
	for _, c := range l.calls {
		if c.Verb == Tick {
			events = append(events, event{c.At, fmt.Sprintf("%s fell due", c.Name)})
		} else {
			events = append(events, event{c.Start, c.String()})
		}
	}
	if l.replacement != nil {
		events = append(events, event{l.replacement.Start, l.replacement.String()})
	}
	for _, a := range l.arrivals {
		events = append(events, event{a.StoredAt, a.String()})
	}
	return events
}

func (a *Arrival) String() string {
	text := fmt.Sprintf("%s arrived: due %s, queue %s, offset %d, delivery id %s", a.Name(), clock(a.Due), a.Queue, a.Offset, a.DeliveryID)
	if a.Unanswered {
		text += ", and got no answer"
	}
	return text
}

// withFaults adds the faults around the events, and sorts them all.
func withFaults(events []event, faults []Fault) []event {
	byTime := func(a, b event) int { return a.at.Compare(b.at) }
	first, last := slices.MinFunc(events, byTime).at, slices.MaxFunc(events, byTime).at
	for _, f := range faults {
		if f.End.After(first.Add(-contextMargin)) && f.Start.Before(last.Add(contextMargin)) {
			events = append(events, event{f.Start, "FAULT: " + f.String()})
		}
	}
	slices.SortStableFunc(events, byTime)
	return events
}

func (c *Call) String() string {
	text := fmt.Sprintf("%s %s", c.Verb, c.Name)
	if c.Way != ByAPI {
		text += " by a " + string(c.Way)
	}
	if c.Verb == Submit {
		text += fmt.Sprintf(" with key %q, place %d in batch %d,", c.Content.Key, c.Place, c.Batch)
	}
	if !c.At.IsZero() {
		text += " at " + clock(c.At)
	} else if c.Verb != Cancel {
		text += " after " + c.Delay.String()
	}
	text += fmt.Sprintf(": %s by %s %q", c.Outcome, clock(c.End), c.Tries)
	if c.hasAnswer() {
		text += fmt.Sprintf(", due %s, delivery id %s", clock(c.Due), c.DeliveryID)
	}
	if c.Displaced {
		text += ", in the place of " + string(c.Replaces)
	}
	return text
}

func (f Fault) String() string {
	text := fmt.Sprintf("%s, for %s: %s", f.Kind, f.End.Sub(f.Start).Round(time.Millisecond), f.Evidence)
	if f.After != nil {
		text += fmt.Sprintf("; %d in flight", len(f.After.Names))
	}
	return text
}

func clock(t time.Time) string { return t.Format("15:04:05.000") }
