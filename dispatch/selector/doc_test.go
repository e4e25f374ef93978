package selector_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func orderKey(i int) string { return "order-" + strconv.Itoa(i) }

// The table's method is in the page, above it.
func TestTheDocsTableIsWhatIsMeasured(t *testing.T) {
	doc, err := os.ReadFile("../../docs/concepts/routing.md")
	require.NoError(t, err)
	const keys, even = 100_000, "broker-a:8,broker-b:8,broker-c:8,broker-d:8"
	for _, name := range []string{"hash", "hash-fnv", "broker-hash", "rendezvous"} {
		choose, before, uneven := keyedSelectors()[name], route(even), route("broker-a:4,broker-b:12")
		byQueue := slices.Collect(maps.Values(tally(keys, func(i int) string { return label(choose(orderKey(i), before)) })))
		byBroker := tally(keys, func(i int) string { return choose(orderKey(i), uneven).BrokerName })
		row := fmt.Appendf(nil, "| `%s` | %.2f | %.0f%% |", name, float64(slices.Max(byQueue)*len(before))/keys, 100*float64(byBroker["broker-a"])/keys)
		for _, change := range []string{"broker-a:8,broker-b:8,broker-c:8,broker-d:9", even + ",broker-e:8", "broker-a:8,broker-c:8,broker-d:8"} {
			after := route(change)
			moved := tally(keys, func(i int) string {
				return strconv.FormatBool(*choose(orderKey(i), before) != *choose(orderKey(i), after))
			})
			row = fmt.Appendf(row, " %.0f%% |", 100*float64(moved["true"])/keys)
		}
		assert.Contains(t, string(doc), string(row))
	}
}
