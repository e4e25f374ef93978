package selector_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/topology"
)

// route lists the queues of a route such as "broker-a:4,broker-b:8".
func route(text string) (queues []*primitive.MessageQueue) {
	for broker := range strings.SplitSeq(text, ",") {
		name, countText, _ := strings.Cut(broker, ":")
		count, _ := strconv.Atoi(countText)
		for id := range count {
			queues = append(queues, &primitive.MessageQueue{Topic: "orders", BrokerName: name, QueueId: id})
		}
	}
	return queues
}

func label(queue *primitive.MessageQueue) string {
	return fmt.Sprintf("%s:%d", queue.BrokerName, queue.QueueId)
}

// anyRoute makes routes in any order, with gaps in their ids.
var anyRoute = rapid.Custom(func(t *rapid.T) (queues []*primitive.MessageQueue) {
	brokers := []string{"hz@a", "hz@b", "sh@a", "Broker", "broker-10", "broker-2"}
	for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 71), 1, 40, rapid.ID).Draw(t, "queues") {
		queues = append(queues, &primitive.MessageQueue{Topic: "orders", BrokerName: brokers[n%len(brokers)], QueueId: n / len(brokers)})
	}
	return queues
})

func keyedSelectors() map[string]selector.Func {
	return map[string]selector.Func{
		"hash":         selector.Hash(),
		"hash-fnv":     selector.HashFNV(),
		"broker-hash":  selector.BrokerHash(),
		"rendezvous":   selector.Rendezvous(),
		"machine-room": selector.MachineRoom(topology.Topology{}, []string{"hz", "sh"}, nil),
	}
}

func allSelectors() map[string]selector.Func {
	all := keyedSelectors()
	all["round-robin"], all["random"] = selector.RoundRobin(), selector.Random()
	return all
}

// tally counts what pick returns for each of 0 to n-1.
func tally(n int, pick func(i int) string) map[string]int {
	counts := map[string]int{}
	for i := range n {
		counts[pick(i)]++
	}
	return counts
}

// reached lists the queues that pick returns, in enough calls to miss none.
func reached(pick func() *primitive.MessageQueue) []string {
	return slices.Sorted(maps.Keys(tally(1000, func(int) string { return label(pick()) })))
}
