package faults_test

import (
	"testing"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

func TestCheckFindsStalls(t *testing.T) {
	// In each, a is due at 10,000 and is delivered at 100,000.
	late := func(tell func(*scenario)) func(*scenario) {
		return func(h *scenario) { tell(h); h.arrive("a", 10_000, 100_000) }
	}
	judge(t, faults.NeverStalled, scenarios{
		"at the limit":            func(h *scenario) { h.arrive("a", 10_000, 55_000) },
		"soon after a fault":      late(func(h *scenario) { h.fault(faults.KillBroker, 9000, 55_000) }),
		"one fault after another": late(func(h *scenario) { h.fault(faults.KillNode, 70_000, 71_000); h.fault(faults.KillBroker, 9000, 30_000) }),
		"soon after a pause":      late(func(h *scenario) { h.pause(5000).Outcome = faults.Unknown; h.resume(60_000) }),
		"a time in the past":      late(func(h *scenario) { h.Calls[0].Start, h.Calls[0].End = ms(99_000), ms(99_010) }),
		"only its repeat is late": late(func(h *scenario) { h.arrive("a", 10_000, 10_000); h.fault(faults.KillNode, 10_005, 11_000) }),
	}, scenarios{
		"past the limit":         func(h *scenario) { h.arrive("a", 10_000, 55_001) },
		"still scheduled":        func(h *scenario) { h.end("a", message.Scheduled) },
		"still in flight":        func(h *scenario) { h.end("a", message.Delivering) },
		"long after a fault":     late(func(h *scenario) { h.fault(faults.KillWebhook, 9000, 54_999) }),
		"until a restart":        late(func(h *scenario) { h.fault(faults.KillWebhook, 9000, 20_000); h.fault(faults.KillNode, 99_000, 99_900) }),
		"a fault comes later":    late(func(h *scenario) { h.fault(faults.KillNode, 101_000, 102_000) }),
		"long after a pause":     late(func(h *scenario) { h.pause(5000); h.resume(20_000) }),
		"another topic's pause":  late(func(h *scenario) { h.pause(5000).Topic = "u"; h.resume(99_000).Topic = "u" }),
		"tried, but not in time": late(func(h *scenario) { h.arrive("a", 10_000, 10_000).Unanswered = true }),
		"a late move is refused": late(func(h *scenario) { h.move("a", 99_000, 10_000).Outcome = faults.Refused }),
	})
}
