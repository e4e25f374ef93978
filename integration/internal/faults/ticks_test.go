package faults_test

import (
	"fmt"
	"testing"

	"github.com/delayd/delayd/integration/internal/faults"
)

// tick has the schedule s's tick arrive on time.
func (h *scenario) tick(due int) *faults.Arrival {
	a := h.arrive(fmt.Sprint("schedule:s:1:", ms(due).UnixMilli()), due, due)
	a.Body = "tick"
	return a
}

// ticking has a schedule that owes ticks at 1,000 and 2,000, and may make one at 3,000.
func ticking(tell func(*scenario)) func(*scenario) {
	return func(h *scenario) {
		h.cancel("a", 50)
		h.Schedules = []faults.Schedule{{
			Name: "s", Message: faults.Content{Topic: "t", Key: "k", Body: "tick"},
			Put: ms(0), First: ms(1000), Last: ms(2000), Deleted: ms(3500),
		}}
		tell(h)
	}
}

func TestCheckFindsMissingAndDoubledTicks(t *testing.T) {
	repeatedAs := func(alter func(*faults.Arrival)) func(*scenario) {
		return ticking(func(h *scenario) {
			h.tick(1000)
			h.tick(2000)
			h.fault(faults.KillNode, 2005, 3000)
			alter(h.tick(2000))
		})
	}
	judge(t, faults.EveryTick, scenarios{
		"those that it owes":  ticking(func(h *scenario) { h.tick(1000); h.tick(2000) }),
		"one more at the end": ticking(func(h *scenario) { h.tick(1000); h.tick(2000); h.tick(3000) }),
		"a repeat":            repeatedAs(func(*faults.Arrival) {}),
	}, scenarios{
		"the first is missing": ticking(func(h *scenario) { h.tick(2000) }),
		"the last is missing":  ticking(func(h *scenario) { h.tick(1000); h.tick(3000) }),
		"one got no answer":    ticking(func(h *scenario) { h.tick(1000); h.tick(2000).Unanswered = true }),
		"no delivery id":       ticking(func(h *scenario) { h.tick(1000); h.tick(2000).DeliveryID = "" }),
		"one is made twice":    repeatedAs(func(a *faults.Arrival) { a.DeliveryID = "new" }),
	})
}

func TestCheckHoldsTicksToTheRulesOfOtherMessages(t *testing.T) {
	judge(t, faults.OnlySubmitted, nil, scenarios{
		"out of step":      ticking(func(h *scenario) { h.tick(1000); h.tick(2000); h.tick(2500) }),
		"after the delete": ticking(func(h *scenario) { h.tick(1000); h.tick(2000); h.tick(4000) }),
	})
	judge(t, faults.NeverEarly, nil, scenarios{"early": ticking(func(h *scenario) { h.tick(1000); h.tick(2000).StoredAt = ms(1999) })})
	judge(t, faults.KeyOrder, nil, scenarios{"out of order": ticking(func(h *scenario) { h.tick(2000); h.tick(1000).StoredAt = ms(2000) })})
	judge(t, faults.NeverStalled, nil, scenarios{"stalled": ticking(func(h *scenario) { h.tick(1000); h.tick(2000).StoredAt = ms(60_000) })})
}
