package faults

import (
	"fmt"
	"slices"
	"time"
)

// Coverage counts what a round has tested.
type Coverage struct {
	Accepted, Cancelled, Rescheduled int
	// Replaced counts the versions that a replacement found live.
	Replaced int
	// Refused counts the cancels and reschedules that came too late, and Unknown the calls with no outcome.
	Refused, Unknown int
	// AtBroker and AtWebhook count the messages that were delivered, on so many Topics.
	AtBroker, AtWebhook, Topics int
	// Unanswered counts the requests that met a hanging webhook.
	Repeats, Unanswered int
	// Of the delivered messages, Ticks came from schedules, Paused fell due in a pause,
	// SharedIDs had their id from another topic's, and WithFields had a tag, keys and properties.
	Ticks, Paused, SharedIDs, WithFields int
	// Delayed counts those that a fault or a pause held up for over a second.
	Delayed int
	// InOrder counts the messages that had to follow the one before them, and did.
	InOrder int
	Faults  map[Kind]int
	// Overlaps counts the faults that began during another, cut connections aside.
	Overlaps int
	// Gateway counts again, apart, what went through the gateway.
	Gateway GatewayCoverage
}

// GatewayCoverage counts what a round has tested of the gateway.
type GatewayCoverage struct {
	// Of the Delivered messages, Retried had tries on several queues, and InOrder had to follow the one before them.
	Delivered, Retried, InOrder int
	// Recalled and Cancelled count the cancels that succeeded by a handle, and by DELAYD_CANCEL.
	Recalled, Cancelled int
}

// Count measures the coverage of a history.
func Count(h *History) Coverage {
	t := Coverage{Faults: map[Kind]int{}}
	lifecycles := h.lifecycles()
	t.countCalls(h.Calls)
	t.countArrivals(lifecycles, h.pauses())
	_, t.InOrder = checkOrder(lifecycles)
	_, t.Gateway.InOrder = checkOrder(slices.DeleteFunc(lifecycles, func(l *lifecycle) bool { return !l.byGateway() }))
	for _, f := range h.Faults {
		t.Faults[f.Kind]++
		t.Overlaps += oneIf(!f.Kind.cuts() && slices.ContainsFunc(h.Faults, func(other Fault) bool {
			return !other.Kind.cuts() && other.Start.Before(f.Start) && other.End.After(f.Start)
		}))
	}
	return t
}

func (t *Coverage) countCalls(calls []Call) {
	for _, c := range calls {
		done := c.Outcome == Done
		t.Accepted += oneIf(done && c.Verb == Submit)
		t.Cancelled += oneIf(done && c.Verb == Cancel)
		t.Rescheduled += oneIf(done && c.Verb == Reschedule)
		t.Replaced += oneIf(done && c.Displaced)
		t.Refused += oneIf(c.Outcome == Refused && !c.Verb.creates())
		t.Unknown += oneIf(c.Outcome == Unknown)
		t.Gateway.Recalled += oneIf(done && c.Way == ByRecall)
		t.Gateway.Cancelled += oneIf(done && c.Verb == Cancel && c.Way == BySend)
	}
}

func (t *Coverage) countArrivals(lifecycles []*lifecycle, pauses map[string][]pause) {
	topics, topicOfID := map[string]bool{}, map[string]string{}
	for _, l := range lifecycles {
		t.Unanswered += len(l.arrivals) - len(l.deliveries)
		if len(l.deliveries) == 0 {
			continue
		}
		first := l.deliveries[0]
		t.AtBroker += oneIf(!OnWebhook(first.Topic))
		t.AtWebhook += oneIf(OnWebhook(first.Topic))
		t.Repeats += len(l.deliveries) - 1
		t.Ticks += oneIf(l.createdBy(Tick))
		t.Paused += oneIf(l.heldByPause(pauses))
		t.SharedIDs += oneIf(topicOfID[first.ID] != "" && topicOfID[first.ID] != first.Topic)
		t.WithFields += oneIf(first.Tag != "" && len(first.Keys) > 0 && len(first.Properties) > 0)
		t.Delayed += oneIf(first.StoredAt.Sub(first.Due) > time.Second)
		t.Gateway.Delivered += oneIf(l.byGateway())
		t.Gateway.Retried += oneIf(l.byGateway() && len(slices.Compact(slices.Clone(l.origin.Queues))) > 1)
		topics[first.Topic], topicOfID[first.ID] = true, first.Topic
	}
	t.Topics = len(topics)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Shortfalls names what there was too little of for a round to prove anything.
// A round usually gives several times these floors, but for those of topics and faults.
func (t Coverage) Shortfalls() (lacking []string) {
	need := func(what string, got, least int) {
		if got < least {
			lacking = append(lacking, fmt.Sprintf("%s: %d, of at least %d", what, got, least))
		}
	}
	need("accepted messages", t.Accepted, 1000)
	need("cancels", t.Cancelled, 100)
	need("reschedules", t.Rescheduled, 100)
	need("replacements", t.Replaced, 50)
	need("changes that came too late", t.Refused, 10)
	need("calls with an unknown outcome", t.Unknown, 10)
	need("deliveries to the broker", t.AtBroker, 400)
	need("deliveries to the webhook", t.AtWebhook, 400)
	need("topics with a delivery", t.Topics, 200)
	need("requests that hung", t.Unanswered, 1)
	need("ticks", t.Ticks, 200)
	need("messages that fell due in a pause", t.Paused, 20)
	need("ids that were delivered on two topics", t.SharedIDs, 20)
	need("deliveries with every field", t.WithFields, 50)
	need("deliveries that were held up", t.Delayed, 200)
	need("messages with one to follow", t.InOrder, 300)
	need("deliveries of the gateway's messages", t.Gateway.Delivered, 200)
	need("of those, retried by another queue", t.Gateway.Retried, 30)
	need("of those, with one to follow", t.Gateway.InOrder, 100)
	need("recalls", t.Gateway.Recalled, 5)
	need("cancels by DELAYD_CANCEL", t.Gateway.Cancelled, 5)
	need("overlapping faults", t.Overlaps, 1)
	for _, kind := range Kinds() {
		need(string(kind), t.Faults[kind], 1)
	}
	return lacking
}
