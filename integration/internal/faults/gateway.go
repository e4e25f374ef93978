package faults

import (
	"fmt"
	"slices"
)

// Queue is one of a topic's queues in RocketMQ. The webhook has only the zero one.
type Queue struct {
	Broker string `json:",omitempty"`
	ID     int
}

func (q Queue) String() string { return fmt.Sprintf("%s:%d", q.Broker, q.ID) }

// byGateway reports whether a RocketMQ producer sent the message.
func (l *lifecycle) byGateway() bool { return l.origin != nil && l.origin.Content.SourceID != "" }

func (l *lifecycle) notAsProducerChose() string {
	if !l.byGateway() {
		return ""
	}
	for _, a := range l.arrivals {
		switch {
		case a.DeliveryID != l.origin.Content.SourceID:
			return fmt.Sprintf("it arrived with the message id %s, not its producer's %s", a.DeliveryID, l.origin.Content.SourceID)
		case !slices.Contains(l.origin.Queues, a.Queue):
			return fmt.Sprintf("it arrived on %s, and its tries chose %v", a.Queue, l.origin.Queues)
		}
	}
	return ""
}

// storedTwice tells a second message from a repeat, which a fault may excuse: a repeat is on the
// same queue, with the same due time.
func (l *lifecycle) storedTwice() string {
	if !l.byGateway() {
		return ""
	}
	for _, a := range l.arrivals {
		if first := l.arrivals[0]; a.Queue != first.Queue || !a.Due.Equal(first.Due) && !l.has(Reschedule, Done) && !l.has(Reschedule, Unknown) {
			return fmt.Sprintf("it arrived on %s as due at %s, and on %s as due at %s", first.Queue, clock(first.Due), a.Queue, clock(a.Due))
		}
	}
	return ""
}
