// Package allocate splits a topic's queues among the members of a RocketMQ
// consumer group. It does no I/O, and needs no delayd server: each strategy
// works in any consumer of rocketmq-client-go.
//
//	rocketmq.NewPushConsumer(consumer.WithStrategy(allocate.ConsistentHash(100)), ...)
//
// Each member works out its share alone, so all must use the same strategy with
// the same settings. Otherwise some queues are read twice and others by nobody,
// and RocketMQ reports neither. [Split] and [Check] show that beforehand.
//
// [Averagely], [Circle], [MachineRoom], [Nearby] and [ConsistentHash] give the
// Java client's answer, so a group can mix the two languages. [Locality] and
// [ByConfig] are for groups that are all in Go.
//
// A constructor panics on a setting that could never work. A strategy never
// panics: the client would swallow that, and stop rebalancing.
package allocate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// Strategy returns the share of one topic's queues that the member with the
// client id self reads. It is assignable to and from consumer.AllocateStrategy.
//
// This package's strategies are safe for concurrent use, change neither list,
// and give the same answer for any order of either. A self that is not among the
// members gets nothing.
//
// An id that is listed twice counts once, so two processes with one id read the
// same queues. Java counts it twice, and leaves the second share unread.
type Strategy = func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue

// overSorted gives share its own copies of the lists, in Java's order and
// without repeats. Neither is empty, and self is among the members.
func overSorted(share Strategy) Strategy {
	return func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		queues = sortedQueues(queues)
		if len(queues) == 0 || !slices.Contains(members, self) {
			return nil
		}
		return share(group, self, queues, sortedStrings(members))
	}
}

func sortedQueues(queues []*primitive.MessageQueue) []*primitive.MessageQueue {
	queues = filter(queues, func(q *primitive.MessageQueue) bool { return q != nil })
	slices.SortFunc(queues, compareQueues)
	return slices.CompactFunc(queues, func(a, b *primitive.MessageQueue) bool { return *a == *b })
}

func sortedStrings(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), compareUTF16))
}

func compareQueues(a, b *primitive.MessageQueue) int {
	return cmp.Or(compareUTF16(a.Topic, b.Topic), compareUTF16(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
}

// compareUTF16 is Java's String.compareTo, which unlike Go's order puts the
// characters above U+FFFF before those from U+E000 to U+FFFF.
func compareUTF16(a, b string) int {
	if a == b {
		return 0
	}
	// Strings that are not UTF-8 can differ and still have the same units.
	return cmp.Or(slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))), strings.Compare(a, b))
}

// filter returns a new slice.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
