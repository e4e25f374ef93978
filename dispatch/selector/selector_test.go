package selector_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/topology"
)

func TestRoundRobinIsEvenAcrossGoroutines(t *testing.T) {
	next, queues := selector.RoundRobin(), route("a:5")
	var (
		chosen  [5]atomic.Int32
		running sync.WaitGroup
	)
	for range 4 {
		running.Go(func() {
			for range 500 {
				chosen[next("ignored", queues).QueueId].Add(1)
			}
		})
	}
	running.Wait()
	for id := range chosen {
		assert.EqualValues(t, 400, chosen[id].Load(), "queue %d", id)
	}
}

func TestRoundRobinKeepsATurnForEachTopic(t *testing.T) {
	next, orders, other := selector.RoundRobin(), route("a:2"), []*primitive.MessageQueue{{Topic: "other"}}
	assert.Equal(t, []string{"a:0", "a:1"}, reached(func() *primitive.MessageQueue {
		next("", other)
		return next("", orders)
	}))
}

func TestMachineRoomKeepsToItsRooms(t *testing.T) {
	rooms := topology.Topology{Brokers: map[string]string{"plain": "sh", "hz@moved": "bj"}}
	choose := selector.MachineRoom(rooms, []string{"hz", "sh", ""}, selector.Random())
	queues := route("bj@a:1,hz:1,hz2@a:1,hz@a:2,hz@a@b:1,hz@moved:1,plain:1")
	assert.Equal(t, []string{"hz@a:0", "hz@a:1", "plain:0"}, reached(func() *primitive.MessageQueue { return choose("key", queues) }))
	assert.Nil(t, choose("key", route("bj@a:4")))
}

func TestNoQueuesGiveNil(t *testing.T) {
	for name, choose := range allSelectors() {
		assert.Nil(t, choose("key", nil), name)
		assert.Nil(t, choose.Select(&primitive.Message{Queue: &primitive.MessageQueue{}}, nil, "a"), name)
	}
}

func TestASortedRouteCostsNoAllocation(t *testing.T) {
	queues := route("bj@a:4,hz@a:4,sh@a:4")
	for name, choose := range allSelectors() {
		assert.Zero(t, testing.AllocsPerRun(100, func() { choose("a key too long for any buffer on the stack: 订单-🚀", queues) }), name)
	}
}

func TestMessagesWithNoKeySpreadAndAvoidTheBrokerThatFailed(t *testing.T) {
	queues := route("hz@a:2,sh@b:2")
	forwarded := &primitive.Message{Topic: "orders", Queue: &primitive.MessageQueue{Topic: "source", BrokerName: "hz@a"}}
	for name, choose := range allSelectors() {
		after := func(failed string, queues []*primitive.MessageQueue) []string {
			return reached(func() *primitive.MessageQueue { return choose.Select(forwarded, queues, failed) })
		}
		assert.Equal(t, []string{"hz@a:0", "hz@a:1", "sh@b:0", "sh@b:1"}, after("", queues), name)
		assert.Equal(t, []string{"sh@b:0", "sh@b:1"}, after("hz@a", queues), name)
		assert.Equal(t, []string{"hz@a:0", "hz@a:1"}, after("hz@a", queues[:2]), name)
	}
}

func TestAKeyBeatsAHintAndStaysThroughARetry(t *testing.T) {
	queues := route("hz@a:2,sh@b:2")
	for name, choose := range keyedSelectors() {
		want := choose("key", queues)
		m := &primitive.Message{Queue: queues[(slices.Index(queues, want)+1)%len(queues)]}
		assert.Same(t, want, choose.Select(m.WithShardingKey("key"), queues, want.BrokerName), name)
	}
}

func TestAHintIsFollowedOnlyToAQueueThatIsListedAndAllowed(t *testing.T) {
	choose, queues := selector.MachineRoom(topology.Topology{}, []string{"hz"}, nil), route("bj@a:4,hz@b:4")
	for _, hint := range route("bj@a:4,hz@b:4,hz@gone:1") {
		got := reached(func() *primitive.MessageQueue { return choose.Select(&primitive.Message{Queue: hint}, queues, "hz@b") })
		if hint.BrokerName == "hz@b" {
			assert.Equal(t, []string{label(hint)}, got)
		} else if assert.Len(t, got, 1) {
			assert.Contains(t, got[0], "hz@b")
		}
	}
}

func BenchmarkSelectors(b *testing.B) {
	queues := route("bj@broker-a:8,hz@broker-b:8,hz@broker-c:8,sh@broker-d:8")
	for name, choose := range allSelectors() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				choose("ORD20260101000017", queues)
			}
		})
	}
}
