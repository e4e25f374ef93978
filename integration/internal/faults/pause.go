package faults

import (
	"fmt"
	"slices"
	"time"
)

// span is the time from one moment to another.
type span struct{ from, to time.Time }

// pause is what is known of one pause of a topic.
type pause struct {
	// possible is from the first request to pause until a resume was answered.
	possible span
	// certain is from a pause's answer until the first request to resume. It is
	// empty if there was no answer, or if an earlier resume may still have been on its way.
	certain span
}

// pauses returns each topic's. The workload resumes a topic, until that is answered, before it pauses it again.
func (h *History) pauses() map[string][]pause {
	byTopic := map[string][]Control{}
	for _, c := range h.Controls {
		byTopic[c.Topic] = append(byTopic[c.Topic], c)
	}
	pauses := map[string][]pause{}
	for topic, controls := range byTopic {
		pauses[topic] = pausesIn(controls, h.Faults)
	}
	return pauses
}

func pausesIn(controls []Control, faults []Fault) (pauses []pause) {
	var current pause
	// strayUntil is the latest that a resume with no answer can take effect.
	var strayUntil time.Time
	for _, c := range controls {
		if c.Pause {
			if current.possible.from.IsZero() {
				current.possible.from = c.Start
			}
			if c.Outcome == Done && c.Start.After(strayUntil) {
				current.certain.from = c.End
			}
			continue
		}
		if !current.certain.from.IsZero() && current.certain.to.IsZero() {
			current.certain.to = c.Start
		}
		switch {
		case c.Outcome == Unknown:
			strayUntil = thawedBy(c.End, faults).Add(redisTime)
		case c.Outcome == Done && !current.possible.from.IsZero():
			current.possible.to = c.End
			pauses, current = append(pauses, current), pause{}
		}
	}
	return pauses
}

// covers allows for a store time that is rounded down.
func (p pause) covers(moment time.Time) bool {
	return moment.After(p.certain.from) && moment.Before(p.certain.to.Truncate(time.Millisecond))
}

// sentThoughPaused allows only the attempts that were under way when the pause was answered.
func (l *lifecycle) sentThoughPaused(faults []Fault, pauses map[string][]pause) string {
	for _, a := range l.arrivals {
		for _, p := range pauses[a.Topic] {
			if p.covers(a.StoredAt) && !a.mayBeUnderWayAt(p.certain.from, faults) {
				return fmt.Sprintf("it arrived while its topic was paused, from %s to %s", clock(p.certain.from), clock(p.certain.to))
			}
		}
	}
	return ""
}

// heldByPause reports whether the message fell due in a pause, and was delivered.
func (l *lifecycle) heldByPause(pauses map[string][]pause) bool {
	return len(l.deliveries) > 0 && slices.ContainsFunc(pauses[l.deliveries[0].Topic], func(p pause) bool {
		return p.covers(l.deliveries[0].Due)
	})
}
