package relay

import (
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// delayStart returns the time from which a request's delay counts: the end of the millisecond in which
// the broker stored it.
//
// A message with a delay level or a timer, such as a consumer's retry, reaches the inbox only after that
// has run, and its wait so far is part of its delay. The broker's clock and the producer's both tell
// when that wait began. The later counts, so that nothing is early.
func delayStart(source *primitive.MessageExt) time.Time {
	storedMs, sentMs := source.StoreTimestamp, source.StoreTimestamp
	if source.GetProperty(primitive.PropertyRealTopic) == source.Topic {
		if level, _ := strconv.Atoi(source.GetProperty(primitive.PropertyDelayTimeLevel)); level > 0 {
			sentMs = storedMs - convert.Levels(protocol.DefaultDelayLevels()).Delay(level).Milliseconds()
		} else if enqueuedMs, err := strconv.ParseInt(source.GetProperty("TIMER_ENQUEUE_MS"), 10, 64); err == nil {
			sentMs = enqueuedMs
		}
	}
	return time.UnixMilli(min(max(sentMs, source.BornTimestamp), storedMs) + 1)
}

// isBackdated reports whether a message's store time is before a moment at which, by Redis's clock, its
// queue was seen without it. The broker's clock is then behind, and would make the message early.
func (r *Relay) isBackdated(source *primitive.MessageExt) bool {
	q, _ := r.hold.get(*source.Queue)
	if q.passed.at.IsZero() || source.QueueOffset < q.passed.end {
		return false
	}
	absentAt := r.options.Redis.Now().Add(-time.Since(q.passed.at))
	return absentAt.Sub(time.UnixMilli(source.StoreTimestamp)) > mqgroup.ClockTolerance
}
