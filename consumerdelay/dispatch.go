package consumerdelay

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// localRetryPause precedes a retry in this process, if the broker won't take the message back.
	localRetryPause = 5 * time.Second
	// An orderly queue pauses after a failure, for twice as long each time.
	minOrderlyPause, maxOrderlyPause = time.Second, 30 * time.Second
)

// dispatch gives due messages to handlers, in the queue's order.
func (q *queue) dispatch(ctx context.Context, window *window) {
	s := &q.consumer.settings
	size := s.batchSize
	if q.subscription.isRetryTopic() {
		size = 1 // Its messages are of several topics.
	}
	for window.Await(ctx) == nil && q.throttle(ctx) && q.acquire(ctx) {
		batch := window.Take(size)
		if len(batch) == 0 { // The delay has been raised meanwhile.
			q.releaseSlot()
			continue
		}
		q.noteTaken(batch[0])
		if s.rateLimit != nil {
			s.rateLimit.ReserveN(time.Now(), len(batch)-1) // throttle has paid for one
		}
		if s.orderly {
			q.handleInOrder(ctx, batch)
		} else {
			q.handle(ctx, batch, 0)
		}
	}
}

// throttle waits for the options Limiter and ConsumeTPS.
func (q *queue) throttle(ctx context.Context) bool {
	s := &q.consumer.settings
	if s.limiter != nil {
		s.limiter(strings.TrimPrefix(q.Topic, s.inNamespace("")))
	}
	return s.rateLimit == nil || s.rateLimit.Wait(ctx) == nil
}

// acquire waits until a handler may be called, and takes one of the topic's slots. An orderly queue
// runs one handler at a time, and takes no slot. It reports false if the queue is stopping.
func (q *queue) acquire(ctx context.Context) bool {
	c := q.consumer
	for {
		select {
		case <-c.whenResumed():
		case <-ctx.Done():
		}
		if !c.settings.orderly && q.subscription.slots.Acquire(ctx, 1) != nil {
			return false
		}
		if !q.isOurs() {
			q.stop() // Don't wait for maintain to notice: the process may have been frozen.
		}
		if ctx.Err() == nil && isClosed(c.whenResumed()) {
			return true
		}
		q.releaseSlot()
		if ctx.Err() != nil {
			return false
		}
	}
}

func (q *queue) releaseSlot() {
	if !q.consumer.settings.orderly {
		q.subscription.slots.Release(1)
	}
}

// handle runs a batch in the background, in the concurrent mode, and sends its failures back to the
// broker. The caller has acquired a slot, which handle releases.
func (q *queue) handle(ctx context.Context, batch []*item, tries int32) {
	q.startCall(ctx, batch, tries, func(r result) {
		q.releaseSlot()
		left := r.failed
		if ctx.Err() == nil {
			left = q.sendBack(ctx, left, r.level)
		}
		switch {
		case len(r.later) == 0:
		case q.acquire(ctx):
			q.handle(ctx, r.later, tries)
		default:
			q.leaveUnfinished(r.later)
		}
		switch {
		case len(left) == 0:
		case q.awaitRetry(ctx, localRetryPause, left[0], r.err):
			q.handle(ctx, left, tries+1)
		default:
			q.leaveUnfinished(left)
		}
	})
}

// handleInOrder runs a batch in the orderly mode, and blocks the queue until all of it is done. After
// a failure its messages go one by one, so that only the one at fault can become a dead letter.
func (q *queue) handleInOrder(ctx context.Context, batch []*item) {
	s := &q.consumer.settings
	results := make(chan result, 1)
	for most, tries := len(batch), int32(0); ; {
		size := min(most, len(batch))
		q.startCall(ctx, batch[:size], tries, func(r result) { results <- r })
		r := <-results
		rest := slices.Concat(r.failed, r.later, batch[size:])
		if len(r.failed) > 0 {
			if !r.culpritKnown {
				most = 1
			}
			if ctx.Err() == nil && (r.permanent || size == 1 && tries >= s.maxRetries) && q.deadLetter(ctx, rest[0], r.err) {
				rest, r.failed = rest[1:], nil
			}
		}
		if len(rest) == 0 {
			return
		}
		if rest[0] != batch[0] {
			tries = 0
		}
		var going bool
		batch = rest
		if len(r.failed) == 0 {
			going = q.acquire(ctx)
		} else {
			going, tries = q.awaitRetry(ctx, s.pauseAfter(tries, r.pause), batch[0], r.err), tries+1
		}
		if !going {
			q.leaveUnfinished(batch)
			return
		}
	}
}

func (q *queue) deadLetter(ctx context.Context, failed *item, cause error) bool {
	moved := len(q.sendBack(ctx, []*item{failed}, mqgroup.DeadLetter)) == 0
	if moved {
		q.log.Error("a message has gone to the dead-letter topic", "offset", failed.Position, "error", cause)
	}
	return moved
}

// pauseAfter is the pause before an orderly retry: the handler's choice, the option, or a backoff.
func (s *settings) pauseAfter(tries int32, asked time.Duration) time.Duration {
	for _, pause := range []time.Duration{asked, s.orderlyPause} {
		if pause > 0 {
			return min(max(pause, 10*time.Millisecond), maxOrderlyPause)
		}
	}
	return min(minOrderlyPause<<min(tries, 10), maxOrderlyPause)
}

// awaitRetry pauses before a retry in this process, and then calls [queue.acquire].
func (q *queue) awaitRetry(ctx context.Context, pause time.Duration, failed *item, cause error) bool {
	q.note(func() { q.retrying, q.retryErr = failed.Position, cause })
	return wait.Sleep(ctx, pause) && q.acquire(ctx)
}

// sendBack finishes the messages that the broker takes back, and returns the rest.
func (q *queue) sendBack(ctx context.Context, items []*item, level int) (refused []*item) {
	c := q.consumer
	for i, failed := range items {
		if err := c.brokers.SendBack(ctx, q.Queue, failed.Value, level, c.settings.maxRetries); err != nil {
			q.brokerLog.Do(func() {
				q.log.Warn("the broker did not take a failed message back, so it is retried here", "offset", failed.Position, "error", err)
			})
			return items[i:]
		}
		q.finish(items[i : i+1])
	}
	return nil
}
