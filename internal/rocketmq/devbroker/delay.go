package devbroker

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

// A delayLevel holds messages for a fixed time, before they go to the queues they were sent to.
type delayLevel struct {
	delay    time.Duration
	waiting  queue
	released int64 // the offset in waiting of the next to go
}

// delayQueue holds the messages of a level, from 1 up. Any level past the last means the last.
func (b *Broker) delayQueue(level int64) *queue {
	return &b.levels[min(level, int64(len(b.levels)))-1].waiting
}

// releaseDelayed moves messages to their own queues as their delays pass, until ctx ends.
func (b *Broker) releaseDelayed(ctx context.Context) {
	for wait.Sleep(ctx, 100*time.Millisecond) {
		b.mu.Lock()
		for i := range b.levels {
			b.releaseLevel(&b.levels[i])
		}
		b.mu.Unlock()
	}
}

func (b *Broker) releaseLevel(level *delayLevel) {
	for {
		level.released = max(level.released, level.waiting.first) // past any that were dropped
		waiting := level.waiting.from(level.released)
		if len(waiting) == 0 || time.Since(waiting[0].StoredAt) < level.delay {
			return
		}
		r := waiting[0]
		b.log.store(b.topics[r.Topic][r.QueueID], *r)
		level.released++
	}
}

// sendBack takes a message that a consumer has failed on. It goes to the group's
// retry topic after a delay, or to its dead-letter topic when it has had its tries.
func (b *Broker) sendBack(request fields) error {
	position := request.Number("offset")
	if position < b.log.first || position >= b.log.end() {
		return refuse(protocol.CodeSystemError, "no message is kept at position %d", position)
	}
	failed := b.log.from(position)[0]

	const firstRetryLevel = 3
	level := cmp.Or(request.Number("delayLevel"), firstRetryLevel+int64(failed.ReconsumeTimes))
	dead := level <= 0 || int64(failed.ReconsumeTimes) >= request.Number("maxReconsumeTimes")

	again := *failed
	again.Topic, again.QueueID, again.ReconsumeTimes = protocol.RetryPrefix+request["group"], 0, failed.ReconsumeTimes+1
	if dead {
		again.Topic = protocol.DeadLetterPrefix + request["group"]
	}
	again.Properties = withDefault(withDefault(failed.Properties, protocol.PropertyRetryTopic, failed.Topic), protocol.PropertyOriginID, failed.ID())
	if len(again.Properties) > protocol.MaxPropertyBytes {
		return refuse(protocol.CodeIllegalMessage, "the properties would be longer than %d bytes", protocol.MaxPropertyBytes)
	}
	q, err := b.findQueue(again.Topic, 0)
	if err != nil {
		return err
	}
	if !dead {
		q = b.delayQueue(level)
	}
	b.log.store(q, again)
	return nil
}

func withDefault(p protocol.Properties, name, value string) protocol.Properties {
	if p.Get(name) != "" {
		return p
	}
	return protocol.Properties(protocol.AppendProperty(nil, name, value)) + p
}
