package faults

import (
	"fmt"
	"time"

	"github.com/delayd/delayd/message"
)

// TickInterval is that of every schedule in a run.
const TickInterval = time.Second

// Schedule is a recurring schedule that makes up for all the ticks that it misses, and is never edited.
type Schedule struct {
	Name    string
	Message Content
	// It was stored by Put, and its first tick is at First.
	Put, First time.Time
	// It owes every tick up to Last. Those after it, until it was Deleted, may or may not be made.
	Last, Deleted time.Time
}

// ticks returns a call for each message that the schedule may make.
func (s Schedule) ticks() (calls []Call) {
	for at := s.First; !at.After(s.Deleted); at = at.Add(TickInterval) {
		content := s.Message
		content.ID = fmt.Sprintf("schedule:%s:1:%d", s.Name, at.UnixMilli())
		call := Call{Verb: Tick, Name: content.Name(), Content: content, Start: s.Put, End: s.Put, At: at, Outcome: Unknown}
		if !at.After(s.Last) {
			call.Outcome, call.Due = Done, at
		}
		calls = append(calls, call)
	}
	return calls
}

func (l *lifecycle) brokenTick() string {
	if !l.createdBy(Tick) {
		return ""
	}
	ids := l.deliveryIDs()
	switch {
	case len(ids) > 1 || len(ids) == 1 && ids[0] == "":
		return fmt.Sprintf("it arrived with the delivery ids %q", ids)
	case l.end == message.Dead, l.waiting(): // Those break other rules.
	case len(l.deliveries) == 0 && (l.accepted() || len(l.arrivals) > 0):
		return "it never arrived"
	}
	return ""
}
