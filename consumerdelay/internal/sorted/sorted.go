// Package sorted puts a group's queues and members in the order of RocketMQ's Java client, so that
// every member allocates from the same lists.
package sorted

import (
	"cmp"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/javatext"
)

// Strategy is allocate.Strategy, which this package can't import.
type Strategy = func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue

// Inputs wraps a strategy so that it gets its own copies of both lists, sorted and without repeats.
// The strategy is called only if there are queues, and self is among the members.
func Inputs(strategy Strategy) Strategy {
	return func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		queues = Queues(queues)
		if len(queues) == 0 || !slices.Contains(members, self) {
			return nil
		}
		return strategy(group, self, queues, Strings(members))
	}
}

// Queues returns a sorted copy, without repeats or nils.
func Queues(queues []*primitive.MessageQueue) []*primitive.MessageQueue {
	queues = slices.DeleteFunc(slices.Clone(queues), func(q *primitive.MessageQueue) bool { return q == nil })
	slices.SortFunc(queues, func(a, b *primitive.MessageQueue) int {
		return cmp.Or(javatext.Compare(a.Topic, b.Topic), javatext.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
	})
	return slices.CompactFunc(queues, func(a, b *primitive.MessageQueue) bool { return *a == *b })
}

// Strings returns a sorted copy, without repeats.
func Strings(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), javatext.Compare))
}
