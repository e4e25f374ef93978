package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/integration/internal/faults"
)

var queueA, queueB = faults.Queue{Broker: "a", ID: 1}, faults.Queue{Broker: "b", ID: 1}

// send is a submit through the gateway, which tried these queues. Its answer tells nothing but success.
func (h *scenario) send(id string, start, due int, tried ...faults.Queue) *faults.Call {
	c := h.submit(id, start, due)
	c.Content.Key, c.Content.SourceID, c.Queues, c.Due, c.DeliveryID = "", "d-"+id, tried, time.Time{}, ""
	c.Way = faults.BySend
	return c
}

// sent tells a scenario in which the message a arrives as it should, and g is sent by two queues.
func sent(tell func(*scenario)) func(*scenario) {
	return func(h *scenario) {
		h.arrive("a", 10_000, 10_000)
		h.send("g", 0, 500, queueA, queueB)
		tell(h)
	}
}

func TestAMessageKeepsItsProducersIDAndQueue(t *testing.T) {
	judge(t, faults.ProducersChoice, scenarios{
		"on the first try's queue": sent(func(h *scenario) { h.arrive("g", 500, 500).Queue = queueA }),
		"on the retry's queue":     sent(func(h *scenario) { h.arrive("g", 500, 500).Queue = queueB }),
	}, scenarios{
		"on another queue": sent(func(h *scenario) { h.arrive("g", 500, 500).Queue = faults.Queue{Broker: "a", ID: 2} }),
		"with another id": sent(func(h *scenario) {
			a := h.arrive("g", 500, 500)
			a.Queue, a.DeliveryID = queueA, "delayd's"
		}),
	})
}

func TestARetryMakesNoSecondMessage(t *testing.T) {
	twice := func(second faults.Queue) func(*scenario) {
		return sent(func(h *scenario) {
			h.fault(faults.KillNode, 500, 900)
			h.arrive("g", 500, 505).Queue = queueA
			h.arrive("g", 500, 800).Queue = second
		})
	}
	judge(t, faults.RetryIsNoMessage, scenarios{"a repeat": twice(queueA)}, scenarios{
		"one on each queue": twice(queueB),
		"one for each try's delay": func(h *scenario) {
			h.arrive("a", 10_000, 10_000)
			asDelay(h.send("g", 0, 0, queueA), 500)
			h.fault(faults.KillNode, 500, 900)
			h.arrive("g", 502, 505).Queue = queueA
			h.arrive("g", 508, 800).Queue = queueA
		},
	})
}

func TestAQueueKeepsTheOrderOfItsSends(t *testing.T) {
	overtaken := func(on faults.Queue) func(*scenario) {
		return sent(func(h *scenario) {
			h.send("later", 50, 500, on)
			h.arrive("later", 500, 500).Queue = on
			h.arrive("g", 500, 500).Queue = queueA
		})
	}
	judge(t, faults.KeyOrder, scenarios{"on another queue": overtaken(queueB)}, scenarios{"on its queue": overtaken(queueA)})
}

func TestASendIsHeldToItsDelayThoughItsAnswerHasNoTime(t *testing.T) {
	arrivesAsDue := func(due int) func(*scenario) {
		return func(h *scenario) {
			h.arrive("a", 10_000, 10_000)
			asDelay(h.send("g", 0, 0, queueA), 500)
			h.arrive("g", due, 600).Queue = queueA
		}
	}
	judge(t, faults.NeverEarly, scenarios{"within the call": arrivesAsDue(505)}, scenarios{"before the call": arrivesAsDue(499)})
}

func TestTheGatewaysTrafficIsCountedApart(t *testing.T) {
	var h scenario
	h.send("retried", 0, 500, queueA, queueB)
	h.send("follower", 50, 500, queueA, queueA)
	h.arrive("retried", 500, 500).Queue = queueA
	h.arrive("follower", 500, 500).Queue = queueA
	h.send("recalled", 0, 500, queueA)
	h.cancel("recalled", 100).Way = faults.ByRecall
	h.send("cancelled", 0, 500, queueA)
	h.cancel("cancelled", 100).Way = faults.BySend
	assert.Equal(t, faults.GatewayCoverage{Delivered: 2, Retried: 1, InOrder: 1, Recalled: 1, Cancelled: 1}, faults.Count(&h.History).Gateway)
}
