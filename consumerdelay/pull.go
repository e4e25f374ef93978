package consumerdelay

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

// A queue with nothing new is asked again after half of the delay, within these
// bounds, so its next message is in hand before it is due. A pull that waited on
// the broker would need room all that time, and idle queues could take it all.
const shortestRest, longestRest = 50 * time.Millisecond, time.Second

const troubleRest = time.Second

// pull fills the lane, as far as it has room.
func (q *queue) pull(ctx context.Context, lane *lane) {
	c := q.consumer
	request := mqgroup.Pull{Queue: q.Queue, Filter: q.subscription.Subscription, Timeout: c.settings.pullTimeout}
	var clock mqgroup.Clock
	for q.mayPull(ctx, lane) {
		room, err := lane.Reserve(ctx, c.settings.pullSize)
		if err != nil {
			return
		}
		request.Offset, request.Count = room.From, room.Items
		askedAt := time.Now()
		pulled, err := c.brokers.Pull(ctx, request)
		if err != nil || pulled.Moved {
			lane.Fill(room, nil, room.From)
		} else {
			lane.Fill(room, itemsOf(pulled.Records, clock.Note(pulled, askedAt, time.Now())), pulled.Next)
		}
		if ctx.Err() != nil {
			return
		}
		if q.noteTrouble(err); err != nil {
			wait.Wake(c.rejoin) // The route may have changed.
			wait.Sleep(ctx, troubleRest)
			continue
		}
		q.notePull(pulled)
		request.Node = pulled.Suggested
		switch {
		case pulled.Moved:
			q.followMove(ctx, lane, room.From, pulled)
		case pulled.Next == room.From && pulled.From != pulled.Suggested && pulled.Suggested == protocol.MasterID && c.brokers.HasMaster(q.BrokerName):
			lane.Rest(pulled.Next, shortestRest) // The slave may lag.
		case pulled.Next == room.From || pulled.Next >= pulled.End:
			lane.Rest(pulled.Next, q.rest())
		}
	}
}

// itemsOf gives the records their store times by our clock, which the broker's is so far behind.
func itemsOf(records []mqgroup.Record, behind time.Duration) []*item {
	items := make([]*item, len(records))
	for i, record := range records {
		items[i] = &item{Position: record.Offset(), At: record.StoredAt().Add(behind), Bytes: len(record), Value: record}
	}
	return items
}

// mayPull waits as the options say.
func (q *queue) mayPull(ctx context.Context, lane *lane) bool {
	s := &q.consumer.settings
	if s.pullInterval > 0 {
		wait.Sleep(ctx, s.pullInterval)
	}
	for s.maxSpan > 0 && !s.orderly && lane.State().Next-lane.Floor() > s.maxSpan {
		if !wait.Sleep(ctx, shortestRest) {
			break
		}
	}
	return ctx.Err() == nil
}

func (q *queue) rest() time.Duration {
	if q.subscription.isRetries() {
		return longestRest
	}
	return min(max(q.consumer.buffer.Delay()/2, shortestRest), longestRest)
}

// followMove goes on where the broker says, when the offset asked for is not in the queue.
func (q *queue) followMove(ctx context.Context, lane *lane, from int64, pulled mqgroup.Pulled) {
	cause := "the group's offset has been reset"
	switch {
	case from < pulled.First:
		cause = "the broker deleted messages before they were read; raise its retention, or shorten the delay"
	case from > pulled.End:
		cause = "the broker has lost the end of the queue, or the topic has been made anew"
	}
	q.noteMove(from, pulled.Next, cause)
	// The messages in hand may be the only copies, and are due before any that follow.
	for (from < pulled.First || from > pulled.End) && lane.State().Waiting() > 0 {
		if !wait.Sleep(ctx, shortestRest) {
			return
		}
	}
	lane.MoveTo(pulled.Next)
	if pulled.Next == from {
		lane.Rest(from, longestRest)
	}
}
