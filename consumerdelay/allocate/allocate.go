// Package allocate splits a topic's queues among the members of a RocketMQ
// consumer group. It does no I/O, and needs no delayd server: each strategy
// works in any consumer of rocketmq-client-go.
//
//	rocketmq.NewPushConsumer(consumer.WithStrategy(allocate.ConsistentHash(100)), ...)
//
// Each member works out its assignment alone, so all must use the same strategy with
// the same settings. Otherwise some queues are read twice and others by nobody,
// and RocketMQ reports neither. [Split] and [Check] detect such a mismatch before you deploy.
//
// [Averagely], [Circle], [MachineRoom], [Nearby] and [ConsistentHash] give the
// Java client's answer, so a group can mix the two languages. [Locality] and
// [ByConfig] are for groups that are all in Go.
//
// A constructor panics on a setting that could never work. A strategy never
// panics: the client would swallow that, and stop rebalancing.
package allocate

import (
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
)

// Strategy returns those of one topic's queues that the member with the
// client id self reads. It is assignable to and from consumer.AllocateStrategy.
//
// This package's strategies are safe for concurrent use, change neither list,
// and give the same answer for any order of either. A self that is not among the
// members gets nothing.
//
// An id that is listed twice counts once, so two processes with one id read the
// same queues. Java counts it twice, and leaves the second assignment unread.
type Strategy = func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue

// Averagely returns Java's AllocateMessageQueueAveragely, which is both clients'
// default. Each member gets a run of neighbouring queues, so it talks to few
// brokers. Assignments differ by at most one queue.
func Averagely() Strategy {
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		index := slices.Index(members, self)
		each, spare := len(queues)/len(members), len(queues)%len(members)
		start := func(index int) int { return index*each + min(index, spare) }
		return queues[start(index):start(index+1)]
	})
}

// Circle returns Java's AllocateMessageQueueAveragelyByCircle. The queues are
// handed out in turn, so a busy broker's are spread over the members. Assignments
// differ by at most one queue.
func Circle() Strategy {
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		var assigned []*primitive.MessageQueue
		for i := slices.Index(members, self); i < len(queues); i += len(members) {
			assigned = append(assigned, queues[i])
		}
		return assigned
	})
}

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
