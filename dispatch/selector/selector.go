// Package selector chooses the RocketMQ queue that a message goes to. It does
// no I/O, and needs no delayd server: each selector also works in a producer of
// rocketmq-client-go.
//
//	rocketmq.NewProducer(producer.WithQueueSelector(selector.Hash()), ...)
//
// [Hash], [HashFNV], [BrokerHash] and [Rendezvous] keep a key on one queue, and
// so keep its messages in order. [RoundRobin] and [Random] ignore the key.
// [MachineRoom] confines any of them to some of the brokers.
package selector

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// Func chooses among one topic's queues for a message with the given key, or
// returns nil if none will do. It is safe for concurrent use, and neither
// changes the list nor keeps it.
//
// The order of the list doesn't affect the answer. This package's selectors
// allocate nothing if it is sorted by broker name and then by id, as RocketMQ's
// clients have it.
type Func func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue

// Select makes a Func a producer.QueueSelector. It goes by the first of these
// that the message has:
//
//   - A sharding key, which is the Func's key.
//   - A Queue of the same topic. The client hides a batch's keys from its
//     selector, so set the first message's Queue to keep a batch in order.
//   - Neither: such messages are spread over the queues, whatever the Func.
//
// Only the last kind avoids lastBrokerName, the broker that has just failed it.
// The others would overtake their predecessors if a retry moved them.
func (f Func) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBrokerName string) *primitive.MessageQueue {
	if key := m.GetShardingKey(); key != "" {
		return f(key, queues)
	}
	// A consumed message that is being forwarded still names the queue that it came from.
	if m.Queue != nil && len(queues) > 0 && m.Queue.Topic == queues[0].Topic {
		return f.hinted(*m.Queue, queues)
	}
	return f.unkeyed(queues, lastBrokerName)
}

// hinted returns the queue that the message names, if that is listed and f allows it. Otherwise the
// queue's name serves as a key, so that the messages that name it stay together.
func (f Func) hinted(hint primitive.MessageQueue, queues []*primitive.MessageQueue) *primitive.MessageQueue {
	key := hint.String()
	at := slices.IndexFunc(queues, func(q *primitive.MessageQueue) bool { return *q == hint })
	if at >= 0 && f(key, queues[at:at+1]) != nil {
		return queues[at]
	}
	return f(key, queues)
}

// unkeyed chooses with a random key, since the empty one would always hash to the same queue.
func (f Func) unkeyed(queues []*primitive.MessageQueue, failedBroker string) *primitive.MessageQueue {
	key := strconv.FormatUint(rand.Uint64(), 36)
	if failedBroker != "" {
		others := slices.DeleteFunc(slices.Clone(queues), func(q *primitive.MessageQueue) bool { return q.BrokerName == failedBroker })
		if queue := f(key, others); queue != nil {
			return queue
		}
	}
	return f(key, queues)
}

// withSortedQueues wraps choose, so that it only ever gets a list that is sorted and not empty.
func withSortedQueues(choose Func) Func {
	return func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		if len(queues) == 0 {
			return nil
		}
		if !isSorted(queues) {
			queues = slices.SortedFunc(slices.Values(queues), compareQueues)
		}
		return choose(key, queues)
	}
}

// isSorted is several times quicker than [slices.IsSortedFunc], and runs for every message.
func isSorted(queues []*primitive.MessageQueue) bool {
	for i := 1; i < len(queues); i++ {
		a, b := queues[i-1], queues[i]
		if a.BrokerName == b.BrokerName {
			if a.QueueId > b.QueueId {
				return false
			}
		} else if a.BrokerName > b.BrokerName {
			return false
		}
	}
	return true
}

func compareQueues(a, b *primitive.MessageQueue) int {
	return cmp.Or(strings.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
}
