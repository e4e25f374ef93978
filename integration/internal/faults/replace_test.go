package faults_test

import (
	"testing"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

// replacedAt has a replaced then, by a version that arrives at 40,000.
func replacedAt(start int, tell func(*scenario, *faults.Call)) func(*scenario) {
	return func(h *scenario) {
		tell(h, h.replace("a", start, 40_000))
		h.arrive("a#2", 40_000, 40_000)
	}
}

func TestCheckFindsReplacedVersionsThatAreSent(t *testing.T) {
	arrivingAt := func(stored int) func(*scenario, *faults.Call) {
		return func(h *scenario, _ *faults.Call) { h.arrive("a", 10_000, stored) }
	}
	judge(t, faults.TrueReplace, scenarios{
		"only the new one": replacedAt(50, func(*scenario, *faults.Call) {}),
		"it was under way": replacedAt(10_000, arrivingAt(10_500)),
		"it had been sent": replacedAt(11_000, func(h *scenario, c *faults.Call) { c.Displaced = false; h.arrive("a", 10_000, 10_000) }),
		"its node was frozen": replacedAt(10_000, func(h *scenario, _ *faults.Call) {
			h.fault(faults.FreezeNode, 10_001, 30_000)
			h.arrive("a", 10_000, 30_000)
		}),
		"an unknown one took":      replacedAt(50, func(_ *scenario, c *faults.Call) { c.Outcome = faults.Unknown }),
		"an unknown one didn't":    func(h *scenario) { h.replace("a", 50, 40_000).Outcome = faults.Unknown; h.arrive("a", 10_000, 10_000) },
		"the new one is cancelled": func(h *scenario) { h.replace("a", 50, 40_000); h.cancel("a#2", 100) },
		"its key went on without it": replacedAt(10_000, func(h *scenario, _ *faults.Call) {
			h.submit("b", 50, 10_100)
			h.arrive("b", 10_100, 10_100)
			h.arrive("a", 10_000, 10_500)
		}),
	}, scenarios{
		"it was not yet due": replacedAt(9900, arrivingAt(10_000)),
		"long afterwards":    replacedAt(10_000, arrivingAt(30_000)),
		"its attempt is retried": replacedAt(10_000, func(h *scenario, _ *faults.Call) {
			h.arrive("a", 10_000, 10_100).Unanswered = true
			h.arrive("a", 10_000, 12_000)
		}),
	})
}

func TestCheckFindsLossesAroundAReplacement(t *testing.T) {
	judge(t, faults.NeverLost, nil, scenarios{
		"the new version":            func(h *scenario) { h.replace("a", 50, 40_000); h.end("a#2", message.Delivered) },
		"the old one had vanished":   replacedAt(50, func(_ *scenario, c *faults.Call) { c.Displaced = false }),
		"both, after no answer":      func(h *scenario) { h.replace("a", 50, 40_000).Outcome = faults.Unknown },
		"a refused one took the old": func(h *scenario) { h.replace("a", 50, 40_000).Outcome = faults.Refused },
	})
}
