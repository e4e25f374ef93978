package consumerdelay

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

// A queue with nothing new is pulled again after half of the delay, within these bounds, so its next
// message is in memory before it is due. Long polling would hold buffer space while it waited, and
// idle queues could take it all.
const minPullPause, maxPullPause = 50 * time.Millisecond, time.Second

const failedPullPause = time.Second

// pull fills the window from the broker, as far as it has space, until ctx ends.
func (q *queue) pull(ctx context.Context, window *window) {
	c := q.consumer
	request := mqgroup.Pull{Queue: q.Queue, Filter: q.subscription.Subscription, Timeout: c.settings.pullTimeout}
	var skew mqgroup.ClockSkew
	for q.mayPull(ctx, window) {
		reserved, err := window.Reserve(ctx, c.settings.pullSize)
		if err != nil {
			return
		}
		request.Offset, request.Count = reserved.From, reserved.Items
		askedAt := time.Now()
		pulled, err := c.brokers.Pull(ctx, request)
		if err != nil || pulled.Moved {
			window.Fill(reserved, nil, reserved.From)
		} else {
			window.Fill(reserved, itemsOf(pulled.Records, skew.Observe(pulled, askedAt, time.Now())), pulled.Next)
		}
		if ctx.Err() != nil {
			return
		}
		q.noteRead(err)
		if err != nil {
			wait.Wake(c.rejoin) // The route may have changed.
			wait.Sleep(ctx, failedPullPause)
			continue
		}
		q.note(func() { q.first, q.end, q.readFrom = pulled.First, pulled.End, pulled.From })
		request.Replica = pulled.Suggested
		switch {
		case pulled.Moved:
			q.followMove(ctx, window, reserved.From, pulled)
		case pulled.Next == reserved.From && pulled.From != pulled.Suggested && pulled.Suggested == protocol.MasterID && c.brokers.HasMaster(q.host()):
			window.PauseFetching(pulled.Next, minPullPause) // The slave may lag.
		case pulled.Next == reserved.From || pulled.Next >= pulled.End:
			window.PauseFetching(pulled.Next, q.idlePause())
		}
	}
}

// itemsOf wraps records for the buffer. behind is how far the broker's clock is behind ours.
func itemsOf(records []mqgroup.Record, behind time.Duration) []*item {
	items := make([]*item, len(records))
	for i, record := range records {
		items[i] = &item{Position: record.Offset(), At: record.StoredAt().Add(behind), Bytes: len(record), Value: record}
	}
	return items
}

// mayPull applies the options PullInterval and ConsumeConcurrentlyMaxSpan, until ctx ends.
func (q *queue) mayPull(ctx context.Context, window *window) bool {
	s := &q.consumer.settings
	if s.pullInterval > 0 {
		wait.Sleep(ctx, s.pullInterval)
	}
	for s.maxSpan > 0 && !s.orderly && window.State().Next-window.LowWatermark() > s.maxSpan {
		if !wait.Sleep(ctx, minPullPause) {
			break
		}
	}
	return ctx.Err() == nil
}

func (q *queue) idlePause() time.Duration {
	if q.subscription.isRetryTopic() {
		return maxPullPause
	}
	return min(max(q.consumer.buffer.Delay()/2, minPullPause), maxPullPause)
}

// followMove goes on from the offset that the broker names, when the one pulled is not in the queue.
func (q *queue) followMove(ctx context.Context, window *window, from int64, pulled mqgroup.Pulled) {
	cause := "the group's offset has been reset"
	switch {
	case from < pulled.First:
		cause = "the broker deleted messages before they were read; raise its retention, or shorten the delay"
	case from > pulled.End:
		cause = "the broker has lost the end of the queue, or the topic has been made anew"
	}
	q.noteMove(from, pulled.Next, cause)
	// The messages in hand may be the only copies, and are due before any that follow.
	for (from < pulled.First || from > pulled.End) && window.State().Waiting() > 0 {
		if !wait.Sleep(ctx, minPullPause) {
			return
		}
	}
	window.MoveTo(pulled.Next)
	if pulled.Next == from {
		window.PauseFetching(from, maxPullPause)
	}
}
