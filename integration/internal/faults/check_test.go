package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

func TestCheckFindsLosses(t *testing.T) {
	judge(t, faults.NeverLost, scenarios{
		"it arrived":                 func(h *scenario) { h.arrive("a", 10_000, 10_000) },
		"it was cancelled":           func(h *scenario) { h.cancel("a", 50) },
		"an unknown cancel took":     func(h *scenario) { h.cancel("a", 50).Outcome = faults.Unknown; h.end("a", message.Cancelled) },
		"an unknown submit didn't":   func(h *scenario) { h.Calls[0].Outcome = faults.Unknown; h.end("a", faults.NotStored) },
		"a refused submit is absent": func(h *scenario) { h.Calls[0].Outcome = faults.Refused; h.end("a", faults.NotStored) },
	}, scenarios{
		"forgotten":                   func(h *scenario) { h.end("a", faults.NotStored) },
		"only sent to a hung webhook": func(h *scenario) { h.arrive("a", 10_000, 10_000).Unanswered = true; h.end("a", message.Delivered) },
		"delivered only in name":      func(h *scenario) { h.end("a", message.Delivered) },
		"cancelled by nobody":         func(h *scenario) { h.cancel("a", 50).Outcome = faults.Refused; h.end("a", message.Cancelled) },
		"an unknown cancel didn't":    func(h *scenario) { h.cancel("a", 50).Outcome = faults.Unknown; h.end("a", message.Delivered) },
		"an unknown submit is kept":   func(h *scenario) { h.Calls[0].Outcome = faults.Unknown; h.end("a", message.Delivered) },
		"not found for a while":       func(h *scenario) { h.cancel("a", 50).Outcome = faults.NotFound; h.arrive("a", 10_000, 10_000) },
		"a reschedule showed it was accepted": func(h *scenario) {
			h.Calls[0].Outcome = faults.Unknown
			h.move("a", 50, 500)
			h.end("a", faults.NotStored)
		},
	})
}

func TestCheckFindsEarlyMessages(t *testing.T) {
	judge(t, faults.NeverEarly, scenarios{
		"a delay from within the call": func(h *scenario) { asDelay(&h.Calls[0], 9995); h.arrive("a", 10_000, 10_000) },
		"moved forward":                func(h *scenario) { h.move("a", 50, 500); h.arrive("a", 500, 500) },
		"an unknown move took":         func(h *scenario) { h.move("a", 50, 500).Outcome = faults.Unknown; h.arrive("a", 500, 500) },
		"an unknown move didn't":       func(h *scenario) { h.move("a", 50, 20_000).Outcome = faults.Unknown; h.arrive("a", 10_000, 10_000) },
		"of two moves at once, either": func(h *scenario) { h.move("a", 50, 500); h.move("a", 55, 900); h.arrive("a", 500, 500) },
		"an unknown move took late": func(h *scenario) {
			asDelay(h.move("a", 50, 0), 100).Outcome = faults.Unknown
			h.move("a", 100, 20_000)
			h.arrive("a", 7000, 7000)
		},
	}, scenarios{
		"by a millisecond":          func(h *scenario) { h.arrive("a", 10_000, 9999) },
		"with a due time to match":  func(h *scenario) { h.arrive("a", 9000, 9000) },
		"a delay from before":       func(h *scenario) { asDelay(&h.Calls[0], 10_001); h.arrive("a", 10_000, 10_000) },
		"a delay from afterwards":   func(h *scenario) { asDelay(&h.Calls[0], 9000); h.arrive("a", 10_000, 10_000) },
		"a move is ignored":         func(h *scenario) { h.move("a", 50, 20_000); h.arrive("a", 10_000, 10_000) },
		"the later move is ignored": func(h *scenario) { h.move("a", 50, 500); h.move("a", 70, 900); h.arrive("a", 500, 500) },
		"a refused move took":       func(h *scenario) { h.move("a", 50, 500).Outcome = faults.Refused; h.arrive("a", 500, 500) },
		"before an unknown delay":   func(h *scenario) { asDelay(h.move("a", 50, 0), 100).Outcome = faults.Unknown; h.arrive("a", 149, 149) },
	})
}

func TestCheckFindsFalseCancels(t *testing.T) {
	judge(t, faults.TrueCancel, scenarios{
		"too late": func(h *scenario) { h.cancel("a", 9999).Outcome = faults.Refused; h.arrive("a", 10_000, 10_000) },
		"unknown":  func(h *scenario) { h.cancel("a", 50).Outcome = faults.Unknown; h.arrive("a", 10_000, 10_000) },
	}, scenarios{
		"sent afterwards":     func(h *scenario) { h.cancel("a", 50); h.arrive("a", 10_000, 10_000) },
		"sent with no answer": func(h *scenario) { h.arrive("a", 10_000, 10_000).Unanswered = true; h.cancel("a", 11_000) },
		"sent before":         func(h *scenario) { h.arrive("a", 10_000, 10_000); h.cancel("a", 11_000) },
		"an unknown cancel took": func(h *scenario) {
			h.cancel("a", 50).Outcome = faults.Unknown
			h.arrive("a", 10_000, 10_000)
			h.end("a", message.Cancelled)
		},
	})
}

func TestCheckFindsDisorder(t *testing.T) {
	// In each, b arrives before a.
	with := func(due int, tell func(*scenario)) func(*scenario) {
		return func(h *scenario) { tell(h); h.arrive("b", due, 12_000); h.arrive("a", 10_000, 12_000) }
	}
	oneBatch := func(placeOfA int) func(*scenario) {
		return func(h *scenario) {
			h.submit("b", 0, 10_000).Place = 1
			h.Calls[0].Batch, h.Calls[0].Place = h.Calls[1].Batch, placeOfA
		}
	}
	judge(t, faults.KeyOrder, scenarios{
		"due sooner":           with(9000, func(h *scenario) { h.submit("b", 50, 9000) }),
		"another key":          with(11_000, func(h *scenario) { h.submit("b", 50, 11_000).Content.Key = "other" }),
		"no keys":              with(11_000, func(h *scenario) { h.submit("b", 50, 11_000).Content.Key, h.Calls[0].Content.Key = "", "" }),
		"submitted at once":    with(10_000, func(h *scenario) { h.submit("b", 5, 10_000) }),
		"earlier in the batch": with(10_000, oneBatch(2)),
		"a move goes behind":   with(10_000, func(h *scenario) { h.submit("b", 50, 10_000); h.move("a", 100, 10_000) }),
		"a time in the past":   with(11_000, func(h *scenario) { h.submit("b", 50, 11_000); h.move("a", 11_500, 10_000) }),
		"an unknown submit":    with(11_000, func(h *scenario) { h.submit("b", 50, 11_000); h.Calls[0].Outcome = faults.Unknown }),
		"a repeat comes later": func(h *scenario) {
			h.arrive("a", 10_000, 10_000)
			h.fault(faults.KillNode, 10_000, 11_000)
			with(11_000, func(h *scenario) { h.submit("b", 50, 11_000) })(h)
		},
	}, scenarios{
		"due later":          with(11_000, func(h *scenario) { h.submit("b", 5, 11_000) }),
		"submitted later":    with(10_000, func(h *scenario) { h.submit("b", 50, 10_000) }),
		"later in the batch": with(10_000, oneBatch(0)),
		"an unknown delay":   with(11_000, func(h *scenario) { h.submit("b", 5, 11_000); asDelay(&h.Calls[0], 9995).Outcome = faults.Unknown }),
		"with one between": func(h *scenario) {
			h.submit("b", 50, 11_000)
			h.submit("past", 11_500, 9000)
			h.arrive("b", 11_000, 11_000)
			h.arrive("past", 9000, 11_600)
			h.arrive("a", 10_000, 12_000)
		},
		"on two queues": func(h *scenario) {
			h.submit("b", 50, 11_000)
			h.arrive("a", 10_000, 10_000)
			h.arrive("b", 11_000, 11_000).Queue.ID = 1
		},
	})
}

func TestCheckFindsUnexplainedRepeats(t *testing.T) {
	// In each, a arrives at 10,000 and at 30,000.
	twice := func(tell func(*scenario)) func(*scenario) {
		return func(h *scenario) { h.arrive("a", 10_000, 10_000); h.arrive("a", 10_000, 30_000); tell(h) }
	}
	during := func(kind faults.Kind, start, end int) func(*scenario) {
		return twice(func(h *scenario) { h.fault(kind, start, end) })
	}
	snapshot := func(id string) func(*scenario) {
		return twice(func(h *scenario) {
			h.fault(faults.KillNode, 10_005, 11_000).After = &faults.Snapshot{Names: map[faults.Name]bool{nameOf(id): true}}
		})
	}
	judge(t, faults.RepeatsBounded, scenarios{
		"a kill":              during(faults.KillNode, 10_005, 11_000),
		"a kill, in flight":   snapshot("a"),
		"a send after a thaw": during(faults.FreezeNode, 20_000, 29_900),
		"a kill, long in flight": twice(func(h *scenario) {
			h.fault(faults.KillNode, 15_000, 16_000).Before.Names = map[faults.Name]bool{"t/a": true}
		}),
		"a failover":         during(faults.FailOverRedis, 10_005, 11_000),
		"a planned failover": during(faults.SwitchRedis, 10_005, 21_000),
		"the webhook's port": onWebhook(during(faults.KillWebhook, 10_005, 17_000)),
		"after no answer":    onWebhook(twice(func(h *scenario) { h.Arrivals[0].Unanswered = true })),
		"a long restart":     during(faults.RestartRedis, 10_005, 17_000),
		"the broker":         during(faults.KillBroker, 10_005, 17_000),
		"a fault for each": twice(func(h *scenario) {
			h.fault(faults.FreezeNode, 10_005, 29_000)
			h.fault(faults.KillNode, 10_005, 11_000)
			h.arrive("a", 10_000, 40_000)
		}),
	}, scenarios{
		"no fault":                     twice(func(*scenario) {}),
		"a clean stop":                 during(faults.StopNode, 10_005, 11_000),
		"cut replies":                  during(faults.CutRedis, 10_005, 11_000),
		"cut answers":                  during(faults.CutAPI, 10_005, 11_000),
		"another destination's port":   during(faults.KillWebhook, 10_005, 17_000),
		"another destination's broker": onWebhook(during(faults.KillBroker, 10_005, 17_000)),
		"answered before a hang":       onWebhook(during(faults.HangWebhook, 10_005, 17_000)),
		"a short restart":              during(faults.RestartRedis, 10_005, 11_000),
		"a kill before its due":        during(faults.KillNode, 9900, 11_000),
		"a kill once recorded":         during(faults.KillNode, 10_100, 31_000),
		"a kill, not in flight":        snapshot("b"),
		"the broker, between":          during(faults.KillBroker, 29_000, 29_900),
		"one fault for two":            twice(func(h *scenario) { h.fault(faults.KillNode, 10_005, 11_000); h.arrive("a", 10_000, 10_001) }),
	})
}

func TestCheckFindsOtherDeliveryIDs(t *testing.T) {
	judge(t, faults.OneDeliveryID, nil, scenarios{
		"not the one answered": func(h *scenario) { h.arrive("a", 10_000, 10_000).DeliveryID = "new" },
		"none":                 func(h *scenario) { h.Calls[0].Outcome = faults.Unknown; h.arrive("a", 10_000, 10_000).DeliveryID = "" },
		"that of another message": func(h *scenario) {
			h.submit("b", 50, 10_000).DeliveryID = "d-a"
			h.arrive("a", 10_000, 10_000)
			h.arrive("b", 10_000, 10_000).DeliveryID = "d-a"
		},
		"new on a repeat": func(h *scenario) {
			h.Calls[0].Outcome = faults.Unknown
			h.arrive("a", 10_000, 10_000)
			h.fault(faults.KillNode, 10_005, 11_000)
			h.arrive("a", 10_000, 16_000).DeliveryID = "new"
		},
	})
}

func TestCheckFindsDeadLetters(t *testing.T) {
	judge(t, faults.NoDeadLetters, nil, scenarios{"dead": func(h *scenario) { h.end("a", message.Dead) }})
}

func TestCheckFindsStrangers(t *testing.T) {
	judge(t, faults.OnlySubmitted, scenarios{
		"an unknown submit took": func(h *scenario) { h.Calls[0].Outcome = faults.Unknown; h.arrive("a", 10_000, 10_000) },
	}, scenarios{
		"never submitted": func(h *scenario) { h.arrive("a", 10_000, 10_000); h.arrive("b", 10_000, 10_000) },
		"refused":         func(h *scenario) { h.Calls[0].Outcome = faults.Refused; h.arrive("a", 10_000, 10_000) },
		"another body":    func(h *scenario) { h.arrive("a", 10_000, 10_000).Body = "b" },
		"another topic":   func(h *scenario) { h.arrive("a", 10_000, 10_000); h.arrive("a", 10_000, 10_000).Topic = "u" },
	})
}

func TestCheckFindsAlteredFields(t *testing.T) {
	arriving := func(alter func(*faults.Arrival)) func(*scenario) {
		return func(h *scenario) {
			c := &h.Calls[0].Content
			c.Tag, c.Keys, c.Properties, c.Flag = "tag", []string{"x", "y"}, map[string]string{"user": "7"}, -3
			a := h.arrive("a", 10_000, 10_000)
			a.Content = *c
			alter(a)
		}
	}
	judge(t, faults.EveryField, scenarios{
		"whole":                      arriving(func(*faults.Arrival) {}),
		"no order key from a broker": arriving(func(a *faults.Arrival) { a.Key = "" }),
	}, scenarios{
		"the tag":                 arriving(func(a *faults.Arrival) { a.Tag = "" }),
		"one of the keys":         arriving(func(a *faults.Arrival) { a.Keys = []string{"x"} }),
		"a property":              arriving(func(a *faults.Arrival) { a.Properties = map[string]string{"user": "8"} }),
		"the flag":                arriving(func(a *faults.Arrival) { a.Flag = 0 }),
		"the webhook's order key": onWebhook(arriving(func(a *faults.Arrival) { a.Key = "" })),
	})
}

func TestCheckKeepsAnIDToItsTopic(t *testing.T) {
	// In each, the topic u has a message with the id a as well.
	twin := func(h *scenario) *faults.Call {
		h.arrive("a", 10_000, 10_000)
		c := h.submit("a", 50, 10_000)
		c.Name, c.Content.Topic, c.DeliveryID = "u/a", "u", "d-twin"
		return c
	}
	judge(t, faults.OwnIDs, scenarios{
		"both arrive": func(h *scenario) {
			twin(h)
			a := h.arrive("a", 10_000, 10_000)
			a.Topic, a.DeliveryID = "u", "d-twin"
		},
		"one is cancelled": func(h *scenario) {
			twin(h)
			c := h.cancel("a", 100)
			c.Name, c.DeliveryID = "u/a", "d-twin"
		},
	}, scenarios{
		"a submit conflicts": func(h *scenario) {
			twin(h).Outcome = faults.Conflict
			h.Ends = map[faults.Name]message.State{"u/a": faults.NotStored}
		},
		"a cancel is ambiguous": func(h *scenario) { h.cancel("a", 50).Outcome = faults.Conflict; h.arrive("a", 10_000, 10_000) },
	})
	judge(t, faults.NeverLost, nil, scenarios{"one stands in for both": func(h *scenario) { twin(h) }})
}

func TestOnlyOpenFatesAreInDoubt(t *testing.T) {
	var h scenario
	for _, id := range []string{"arrived", "cancelled", "missing", "perhaps cancelled", "replaced"} {
		h.submit(id, 0, 100)
	}
	h.arrive("arrived", 100, 100)
	h.cancel("cancelled", 50)
	h.cancel("perhaps cancelled", 50).Outcome = faults.Unknown
	h.arrive("perhaps cancelled", 100, 100)
	h.replace("replaced", 50, 100)
	assert.Equal(t, map[faults.Name]message.Ref{
		"t/missing":           {Topic: "t", ID: "missing", OrderKey: "k"},
		"t/perhaps cancelled": {Topic: "t", ID: "perhaps cancelled", OrderKey: "k"},
		"t/replaced#2":        {Topic: "t", ID: "replaced", OrderKey: "k"},
	}, h.InDoubt())
}

func TestExplainTellsTheStoryInOrder(t *testing.T) {
	var h scenario
	h.submit("a", 0, 100)
	h.submit("bystander", 0, 100).Content.Key = ""
	h.arrive("bystander", 100, 100)
	h.arrive("a", 100, 100)
	h.cancel("a", 70)
	h.fault(faults.KillNode, 50, 60)
	h.fault(faults.KillBroker, 60_000, 61_000)

	story := faults.Explain(&h.History, faults.Check(&h.History))
	assert.Regexp(t, `^broken \(1 of 1\): nothing cancelled is sent\n.*\n.* submit t/a .*\n.* FAULT: kill a node.*\n.* cancel t/a.*\n.* t/a arrived.*\n$`, story)
}
