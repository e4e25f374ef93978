// Package allocate splits a topic's queues among the members of a RocketMQ
// consumer group. It does no I/O, and needs no delayd server: each strategy
// works in any consumer of rocketmq-client-go.
//
//	rocketmq.NewPushConsumer(consumer.WithStrategy(allocate.ConsistentHash(100)), ...)
//
// Each member works out its assignment alone, so all must use the same strategy with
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

import "github.com/apache/rocketmq-client-go/v2/primitive"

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
