package devbroker

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A delayLevel is a queue of messages that each wait the same time before they go to their own.
type delayLevel struct {
	delay    time.Duration
	waiting  queue
	released int64 // the offset in waiting of the next to go
}

// newDelayLevels returns RocketMQ's eighteen. Level 1 is the first.
func newDelayLevels() []delayLevel {
	var levels []delayLevel
	for _, seconds := range []int{1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200} {
		levels = append(levels, delayLevel{delay: time.Duration(seconds) * time.Second})
	}
	return levels
}

// waitingRoom is the queue of a level from 1 up. Any level past the last is the last.
func (b *Broker) waitingRoom(level int64) *queue {
	return &b.levels[min(level, int64(len(b.levels)))-1].waiting
}

// releaseDelayed moves messages to their own queues as their delays pass, until ctx ends.
func (b *Broker) releaseDelayed(ctx context.Context) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-tick:
			b.mu.Lock()
			for i := range b.levels {
				b.releaseLevel(&b.levels[i])
			}
			b.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (b *Broker) releaseLevel(level *delayLevel) {
	for {
		level.released = max(level.released, level.waiting.first) // past any that were dropped
		waiting := level.waiting.from(level.released)
		if len(waiting) == 0 || time.Since(waiting[0].storedAt) < level.delay {
			return
		}
		r := waiting[0]
		b.log.store(b.topics[r.topic][r.queueID], *r)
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
	level := cmp.Or(request.Number("delayLevel"), firstRetryLevel+failed.reconsumed)
	dead := level <= 0 || failed.reconsumed >= request.Number("maxReconsumeTimes")

	again := *failed
	again.topic, again.queueID, again.reconsumed = retryPrefix+request["group"], 0, failed.reconsumed+1
	if dead {
		again.topic = deadPrefix + request["group"]
	}
	again.properties = failed.properties.withDefault("RETRY_TOPIC", failed.topic).withDefault("ORIGIN_MESSAGE_ID", failed.id())
	if len(again.properties) > maxPropertyBytes {
		return refuse(protocol.CodeIllegalMessage, "the properties would be longer than %d bytes", maxPropertyBytes)
	}
	q, err := b.findQueue(again.topic, 0)
	if err != nil {
		return err
	}
	if !dead {
		q = b.waitingRoom(level)
	}
	b.log.store(q, again)
	return nil
}
