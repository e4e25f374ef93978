package faults_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

// scenario writes a history by hand, on the topic t, with times in milliseconds. Every
// call takes 10. A message is written as its id, and its replacement as "id#2".
type scenario struct{ faults.History }

func ms(n int) time.Time { return time.UnixMilli(1_800_000_000_000 + int64(n)) }

func contentOf(id string) faults.Content {
	if id, version, replaced := strings.Cut(id, "#"); replaced {
		return faults.Content{Topic: "t", ID: id, Key: "k", Body: "#" + version + " " + id}
	}
	return faults.Content{Topic: "t", ID: id, Key: "k", Body: id}
}

func nameOf(id string) faults.Name { return contentOf(id).Name() }

// call is answered as asked. Its pointer is good until the next call.
func (h *scenario) call(verb faults.Verb, id string, start, due int) *faults.Call {
	h.Calls = append(h.Calls, faults.Call{
		Verb: verb, Name: nameOf(id), Start: ms(start), End: ms(start + 10), Content: contentOf(id), Batch: len(h.Calls),
		At: ms(due), Outcome: faults.Done, Due: ms(due), DeliveryID: "d-" + id,
	})
	return &h.Calls[len(h.Calls)-1]
}

func (h *scenario) submit(id string, start, due int) *faults.Call {
	return h.call(faults.Submit, id, start, due)
}

// replace finds the first version live.
func (h *scenario) replace(id string, start, due int) *faults.Call {
	c := h.call(faults.Replace, id+"#2", start, due)
	c.Replaces, c.Displaced = nameOf(id), true
	return c
}

func (h *scenario) move(id string, start, due int) *faults.Call {
	return h.call(faults.Reschedule, id, start, due)
}

func (h *scenario) cancel(id string, start int) *faults.Call {
	return h.call(faults.Cancel, id, start, 0)
}

func (h *scenario) control(pause bool, start int) *faults.Control {
	h.Controls = append(h.Controls, faults.Control{Topic: "t", Pause: pause, Start: ms(start), End: ms(start + 10), Outcome: faults.Done})
	return &h.Controls[len(h.Controls)-1]
}

func (h *scenario) pause(start int) *faults.Control  { return h.control(true, start) }
func (h *scenario) resume(start int) *faults.Control { return h.control(false, start) }

func (h *scenario) arrive(id string, due, stored int) *faults.Arrival {
	h.Arrivals = append(h.Arrivals, faults.Arrival{
		Content: contentOf(id), DeliveryID: "d-" + id, Due: ms(due), StoredAt: ms(stored), Offset: int64(len(h.Arrivals)),
	})
	return &h.Arrivals[len(h.Arrivals)-1]
}

func (h *scenario) fault(kind faults.Kind, start, end int) *faults.Fault {
	h.Faults = append(h.Faults, faults.Fault{
		Kind: kind, Start: ms(start), Effective: ms(start + 10), End: ms(end), Before: faults.Snapshot{Start: ms(start - 50)},
	})
	return &h.Faults[len(h.Faults)-1]
}

func (h *scenario) end(id string, state message.State) {
	h.Ends = map[faults.Name]message.State{nameOf(id): state}
}

func asDelay(c *faults.Call, delayMs int) *faults.Call {
	c.At, c.Delay = time.Time{}, time.Duration(delayMs)*time.Millisecond
	return c
}

// onWebhook tells the scenario, and then moves its messages to a topic of the webhook.
func onWebhook(tell func(*scenario)) func(*scenario) {
	return func(h *scenario) {
		tell(h)
		topic := faults.NewTopics("t").Webhook[0]
		for i := range h.Calls {
			h.Calls[i].Content.Topic = topic
			h.Calls[i].Name = h.Calls[i].Content.Name()
		}
		for i := range h.Arrivals {
			h.Arrivals[i].Topic = topic
		}
	}
}

type scenarios map[string]func(*scenario)

// judge wants the correct scenarios to break no rule, and the others only this one.
// Each starts with the message a, submitted at 0 and due at 10,000.
func judge(t *testing.T, rule faults.Rule, correct, broken scenarios) {
	t.Helper()
	check := func(tell func(*scenario)) (rules []faults.Rule) {
		var h scenario
		h.submit("a", 0, 10_000)
		tell(&h)
		violations := faults.Check(&h.History)
		for _, v := range violations {
			rules = append(rules, v.Rule)
			assert.Contains(t, faults.Explain(&h.History, violations), v.Detail)
		}
		return rules
	}
	for name, tell := range correct {
		assert.Empty(t, check(tell), name)
	}
	for name, tell := range broken {
		assert.Equal(t, []faults.Rule{rule}, check(tell), name)
	}
}
