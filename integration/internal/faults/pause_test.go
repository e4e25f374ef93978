package faults_test

import (
	"testing"

	"github.com/delayd/delayd/integration/internal/faults"
)

func TestCheckFindsPausesThatDontHold(t *testing.T) {
	// In each, a is due at 10,000 and arrives at the time given.
	at := func(stored int, tell func(*scenario)) func(*scenario) {
		return func(h *scenario) { tell(h); h.arrive("a", 10_000, stored) }
	}
	paused := func(from, to int) func(*scenario) {
		return func(h *scenario) { h.pause(from); h.resume(to) }
	}
	afterUnknownResume := func(start int, tell func(*scenario)) func(*scenario) {
		return at(10_000, func(h *scenario) {
			tell(h)
			h.resume(start).Outcome = faults.Unknown
			h.resume(start + 20)
			paused(9000, 20_000)(h)
		})
	}
	judge(t, faults.PauseHolds, scenarios{
		"as it is resumed":       at(20_000, paused(5000, 20_000)),
		"between two pauses":     at(10_000, func(h *scenario) { paused(1000, 9000)(h); paused(11_000, 20_000)(h) }),
		"it was under way":       at(10_900, paused(10_000, 40_000)),
		"its node was frozen":    at(30_000, func(h *scenario) { paused(10_000, 40_000)(h); h.fault(faults.FreezeNode, 10_001, 30_000) }),
		"another topic":          at(10_000, func(h *scenario) { h.pause(5000).Topic = "u"; h.resume(20_000).Topic = "u" }),
		"an unknown pause":       at(10_000, func(h *scenario) { h.pause(5000).Outcome = faults.Unknown; h.resume(20_000) }),
		"an unknown resume":      at(10_000, func(h *scenario) { h.pause(5000); h.resume(9000).Outcome = faults.Unknown; h.resume(20_000) }),
		"a stray resume":         afterUnknownResume(8000, func(*scenario) {}),
		"a frozen node's resume": afterUnknownResume(1000, func(h *scenario) { h.fault(faults.FreezeNode, 900, 9500) }),
	}, scenarios{
		"due in the pause":            at(10_000, paused(9900, 20_000)),
		"due before, sent long after": at(30_000, paused(10_000, 40_000)),
		"in the second pause":         at(10_000, func(h *scenario) { paused(1000, 2000)(h); paused(3000, 20_000)(h) }),
		"paused at the second try":    at(10_000, func(h *scenario) { h.pause(4000).Outcome = faults.Unknown; paused(5000, 20_000)(h) }),
		"through a failover":          at(15_000, func(h *scenario) { paused(5000, 20_000)(h); h.fault(faults.FailOverRedis, 4000, 15_000) }),
		"long after a stray resume":   afterUnknownResume(1000, func(*scenario) {}),
	})
}
