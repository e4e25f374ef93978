package allocate

import (
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
)

// ByConfig returns a strategy under which this member reads the listed queues.
// Each member has a list of its own, and nobody takes over: a dead member's
// queues go unread, as do queues that are added later. [Check] finds both.
//
// It differs from Java's AllocateMessageQueueByConfig in two ways:
//
//   - It returns only the listed queues that the topic being split really has.
//   - The group's retry topic is split by [Averagely] among the live members,
//     whatever their lists say. So each retry queue has one owner when a member
//     dies, and when one joins, even with an empty list. A member may therefore
//     be handed a retry from a queue that it doesn't list.
//
// A Java member with a fixed list doesn't read its part of the retry topic.
func ByConfig(own []primitive.MessageQueue) Strategy {
	listed := make(map[primitive.MessageQueue]bool, len(own))
	for _, queue := range own {
		listed[queue] = true
	}
	splitRetries := Averagely()
	return sorted.Inputs(func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		if strings.HasPrefix(queues[0].Topic, "%RETRY%") {
			return splitRetries(group, self, queues, members)
		}
		return slices.DeleteFunc(queues, func(q *primitive.MessageQueue) bool { return !listed[*q] })
	})
}
