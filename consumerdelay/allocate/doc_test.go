package allocate_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay/allocate"
)

// The table's method is in the page, above it.
func TestTheDocsTableIsWhatIsMeasured(t *testing.T) {
	doc, err := os.ReadFile("../../docs/concepts/routing.md")
	require.NoError(t, err)
	for name, strategy := range map[string]allocate.Strategy{
		"`Averagely`":           allocate.Averagely(),
		"`Circle`":              allocate.Circle(),
		"`ConsistentHash(10)`":  allocate.ConsistentHash(10),
		"`ConsistentHash(100)`": allocate.ConsistentHash(100),
	} {
		const groups, size = 100, 8
		var smallest, largest, joined, left, grown float64
		for group := range groups {
			var members []string
			for i := range size + 1 {
				members = append(members, fmt.Sprintf("10.%d.0.%d@app", group, (i+group)%(size+1)))
			}
			split := func(brokers string, members []string) map[string][]*queue {
				return allocate.Split(strategy, "group", route("orders", brokers), members)
			}
			before := split("broker-a:32,broker-b:32", members[:size])
			var sizes []int
			for _, share := range before {
				sizes = append(sizes, len(share))
			}
			smallest, largest = smallest+float64(slices.Min(sizes)), largest+float64(slices.Max(sizes))
			joined += moved(before, split("broker-a:32,broker-b:32", members))
			left += moved(before, split("broker-a:32,broker-b:32", members[1:size]))
			grown += moved(before, split("broker-a:32,broker-b:32,broker-c:32", members[:size]))
		}
		row := fmt.Sprintf("| %s | %.1f | %.1f | %.0f | %.0f | %.0f |", name, smallest/groups, largest/groups, joined/groups, left/groups, grown/groups)
		assert.Contains(t, string(doc), row)
	}
}

// moved counts the queues that their owner no longer has.
func moved(before, after map[string][]*queue) (count float64) {
	for member, share := range before {
		for _, q := range share {
			if !slices.ContainsFunc(after[member], func(kept *queue) bool { return *kept == *q }) {
				count++
			}
		}
	}
	return count
}
