package selector_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/dispatch/selector"
)

// assertQueues checks each key's queue in each of three routes.
func assertQueues(t *testing.T, choose selector.Func, want map[string][3]string) {
	t.Helper()
	for i, text := range []string{
		"broker-a:4,broker-b:8",
		"broker-9:5,broker-10:12,broker-3:1,broker-2:3,broker-1:2",
		"hz@broker-b:6,sh@Broker-d:2,bj@broker-a:4,hz2@broker-c:11",
	} {
		for key, queues := range want {
			assert.Equal(t, queues[i], label(choose(key, route(text))), "%q over %s", key, text)
		}
	}
}

// In Java "Aa" and "BB" collide, and "polygenelubricants" hashes to the smallest int32.
func TestHashAgreesWithJava(t *testing.T) {
	assertQueues(t, selector.Hash(), map[string][3]string{
		"a":                  {"broker-a:1", "broker-10:3", "hz2@broker-c:1"},
		"order-1":            {"broker-a:2", "broker-10:8", "hz2@broker-c:6"},
		"order-1001":         {"broker-b:7", "broker-10:5", "hz2@broker-c:3"},
		"Aa":                 {"broker-a:0", "broker-9:1", "hz@broker-b:4"},
		"BB":                 {"broker-a:0", "broker-9:1", "hz@broker-b:4"},
		"polygenelubricants": {"broker-b:4", "broker-10:4", "hz2@broker-c:2"},
		"订单 7":               {"broker-b:6", "broker-9:4", "sh@Broker-d:1"},
		"café":               {"broker-b:5", "broker-10:6", "hz2@broker-c:4"},
		"order-🚀-7":          {"broker-a:0", "broker-1:0", "bj@broker-a:0"},
		"𠮷野家":                {"broker-a:1", "broker-9:0", "hz@broker-b:3"},
		"￥１００":               {"broker-b:4", "broker-9:3", "sh@Broker-d:0"},
	})
}

func TestHashFNVAgreesWithTheGoClient(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("the client's own answer differs on 32-bit machines")
	}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringN(1, 40, -1).Draw(t, "key")
		queues := route("a:3,b:" + strconv.Itoa(rapid.IntRange(0, 30).Draw(t, "count")))
		want := producer.NewHashQueueSelector().Select(primitive.NewMessage("orders", nil).WithShardingKey(key), queues, "")
		require.Same(t, want, selector.HashFNV()(key, queues))
	})
}

func TestBrokerHashGivesTheKnownQueues(t *testing.T) {
	assertQueues(t, selector.BrokerHash(), map[string][3]string{
		"a":                  {"broker-b:6", "broker-2:1", "hz2@broker-c:6"},
		"order-1":            {"broker-a:3", "broker-1:1", "hz@broker-b:5"},
		"order-1001":         {"broker-b:5", "broker-3:0", "sh@Broker-d:1"},
		"Aa":                 {"broker-a:2", "broker-2:2", "bj@broker-a:2"},
		"BB":                 {"broker-a:0", "broker-2:2", "bj@broker-a:0"},
		"polygenelubricants": {"broker-a:2", "broker-3:0", "bj@broker-a:2"},
		"订单 7":               {"broker-a:1", "broker-10:9", "hz@broker-b:3"},
		"order-🚀-7":          {"broker-a:0", "broker-1:0", "bj@broker-a:0"},
		"𠮷野家":                {"broker-b:7", "broker-2:2", "hz2@broker-c:7"},
		"￥１００":               {"broker-a:1", "broker-3:0", "bj@broker-a:1"},
	})
}

func TestBrokerHashCountsPlacesWhereIDsHaveGaps(t *testing.T) {
	dense, sparse := route("a:3,b:5"), route("a:3,b:5")
	for _, queue := range sparse {
		queue.QueueId = 1 + 3*queue.QueueId
	}
	choose := selector.BrokerHash()
	for i := range 100 {
		key := strconv.Itoa(i)
		assert.Same(t, sparse[slices.Index(dense, choose(key, dense))], choose(key, sparse))
	}
}

func TestBrokerHashIsEvenOverBrokersOfAnySize(t *testing.T) {
	choose, queues := selector.BrokerHash(), route("a:1,b:4,c:16")
	counts := tally(30_000, func(i int) string { return choose("order-"+strconv.Itoa(i), queues).BrokerName })
	assert.InDeltaMapValues(t, map[string]int{"a": 10_000, "b": 10_000, "c": 10_000}, counts, 300)
}

// These come from a program in another language that follows the doc comment.
// Changing one would move users' keys.
func TestRendezvousNeverChanges(t *testing.T) {
	assertQueues(t, selector.Rendezvous(), map[string][3]string{
		"a":          {"broker-a:3", "broker-10:0", "hz2@broker-c:5"},
		"42":         {"broker-a:2", "broker-10:1", "hz@broker-b:5"},
		"order-1":    {"broker-a:2", "broker-2:0", "hz@broker-b:5"},
		"order-1001": {"broker-b:1", "broker-10:6", "hz2@broker-c:5"},
		"Aa":         {"broker-a:0", "broker-10:2", "bj@broker-a:3"},
		"BB":         {"broker-b:7", "broker-9:1", "bj@broker-a:1"},
		"订单 7":       {"broker-b:4", "broker-10:0", "hz2@broker-c:0"},
		"café":       {"broker-a:3", "broker-10:5", "sh@Broker-d:1"},
		"𠮷野家":        {"broker-b:0", "broker-2:2", "hz@broker-b:3"},
	})
}

func TestRendezvousMovesOnlyTheKeysThatMust(t *testing.T) {
	choose := selector.Rendezvous()
	rapid.Check(t, func(t *rapid.T) {
		all := anyRoute.Draw(t, "route")
		fewer := all[:rapid.IntRange(1, len(all)).Draw(t, "kept")]
		for _, key := range rapid.SliceOfN(rapid.String(), 20, 20).Draw(t, "keys") {
			if queue := choose(key, all); slices.Contains(fewer, queue) {
				require.Same(t, queue, choose(key, fewer))
			}
		}
	})
}

func TestRendezvousIsEvenOverQueues(t *testing.T) {
	choose, queues := selector.Rendezvous(), route("broker-a:1,broker-b:4,broker-c:15")
	counts := tally(100_000, func(i int) string { return label(choose("order-"+strconv.Itoa(i), queues)) })
	for _, queue := range queues {
		assert.InDelta(t, 5000, counts[label(queue)], 250, label(queue))
	}
}

func TestTheOrderOfARouteDoesNotMatterAndIsLeftAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, queues := rapid.String().Draw(t, "key"), anyRoute.Draw(t, "route")
		shuffled := rapid.Permutation(queues).Draw(t, "shuffled")
		before := slices.Clone(shuffled)
		for name, choose := range keyedSelectors() {
			require.Equal(t, choose(key, queues), choose(key, shuffled), name)
			require.Equal(t, before, shuffled, name)
		}
	})
}
