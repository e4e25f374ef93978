package selector

import (
	"slices"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/topology"
)

// MachineRoom returns a [Func] that lets inner choose only among the brokers
// that t puts in one of the rooms. It gives nil if there are none, and never
// falls back on another room. A nil inner means [Hash].
//
// A key keeps one queue only among producers that list the same rooms.
func MachineRoom(t topology.Topology, rooms []string, inner Func) Func {
	if inner == nil {
		inner = Hash()
	}
	rooms = slices.Clone(rooms)
	buffers := sync.Pool{New: func() any { return new([]*primitive.MessageQueue) }}
	return func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		allowed, _ := buffers.Get().(*[]*primitive.MessageQueue)
		defer buffers.Put(allowed)
		*allowed = slices.Grow((*allowed)[:0], len(queues))
		for len(queues) > 0 {
			var own []*primitive.MessageQueue
			own, queues = cutBroker(queues)
			if room := t.BrokerRoom(own[0].BrokerName); room != "" && slices.Contains(rooms, room) {
				*allowed = append(*allowed, own...)
			}
		}
		return inner(key, *allowed)
	}
}
