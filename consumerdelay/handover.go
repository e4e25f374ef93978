package consumerdelay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"github.com/delayd/delayd/internal/wait"
)

const (
	// lockTimeout is how long a take-over waits for the queue's lock, before it goes on without it. A
	// live owner lets go sooner, so the holder is dead, and its lock would last for up to a minute.
	lockTimeout = 15 * time.Second
	// soleMemberLockTimeout is the wait of a group's only member, in case another is just joining.
	soleMemberLockTimeout = time.Second
	// The pause between tries doubles. It starts short, since a hand-over mostly takes milliseconds.
	minTakeOverGap, maxTakeOverGap = 10 * time.Millisecond, 500 * time.Millisecond
)

// takeOver waits for the previous owner to let go, and then learns where to start. An owner frees the
// queue's lock only after saving its offset. takeOver reports false if ctx ends first.
func (q *queue) takeOver(ctx context.Context) bool {
	began := time.Now()
	for gap := minTakeOverGap; ; gap = min(2*gap, maxTakeOverGap) {
		free, err := q.lock(ctx, time.Since(began))
		if free {
			err = q.saveStart(ctx)
		}
		if ctx.Err() != nil {
			return false
		}
		q.noteRead(err)
		if free && err == nil {
			q.consumer.noteUnsaved(q.Queue, unsaved{})
			return true
		}
		if !wait.Sleep(ctx, gap) {
			return false
		}
	}
}

// lock tries for the queue's lock, and frees any that a departed member left behind. It reports
// whether reading may begin, which it may without the lock after a timeout.
func (q *queue) lock(ctx context.Context, waited time.Duration) (free bool, err error) {
	c := q.consumer
	q.session = c.brokers.Session(q.host())
	q.locked, err = c.brokers.Lock(ctx, q.Queue)
	if q.locked || err != nil {
		return q.locked, err
	}
	connected, err := c.brokers.MembersAt(ctx, q.host())
	if err != nil {
		return false, err
	}
	for _, id := range c.departed() {
		if !slices.Contains(connected, id) {
			err = errors.Join(err, c.brokers.Unlock(ctx, q.Queue, id))
		}
	}
	alone := slices.Equal(connected, []string{c.settings.clientID})
	return waited >= lockTimeout || alone && waited >= soleMemberLockTimeout, err
}

// saveStart saves the starting offset before anything is read. Otherwise a new group that restarted while
// its first message was held would start again after that message.
func (q *queue) saveStart(ctx context.Context) error {
	start, err := q.start(ctx)
	if err != nil {
		return fmt.Errorf("can't learn where to start: %w", err)
	}
	return q.save(ctx, start)
}

// start returns the group's saved offset, or for a new group, the one that its options ask for.
func (q *queue) start(ctx context.Context) (int64, error) {
	c := q.consumer
	from := c.settings.from
	saved, found, err := c.brokers.SavedOffset(ctx, q.Queue, from == consumer.ConsumeFromTimestamp)
	switch {
	case err != nil || found:
		return c.resumeFrom(q.Queue, saved), err
	case from == consumer.ConsumeFromFirstOffset || q.subscription.isRetryTopic():
		return c.brokers.FirstOffset(ctx, q.Queue)
	case !c.brokers.HasMaster(q.host()):
		return 0, fmt.Errorf("the master of %s is down, and its slave has no offset for the group; a guess could skip messages", q.host())
	case from == consumer.ConsumeFromTimestamp:
		return c.brokers.OffsetAt(ctx, q.Queue, c.settings.fromTime)
	default:
		// Not the queue's end as it is now: the queue may be new, or have been out of reach.
		return c.brokers.OffsetAt(ctx, q.Queue, c.group.startedAt)
	}
}

// releaseTimeout is how long a queue's release waits for its handlers.
const releaseTimeout = 10 * time.Second

func (q *queue) awaitHandlers() {
	returned := make(chan struct{})
	go func() {
		q.handlers.Wait()
		close(returned)
	}()
	wait.SleepUnless(context.Background(), releaseTimeout, returned)
}

// release saves the offset for the next owner. One offset can't say that later messages are done while
// an earlier one is not, so such an earlier one goes to the retry topic first.
func (q *queue) release(ctx context.Context, window *window) (err error) {
	brokers := q.consumer.brokers
	q.mu.Lock()
	interrupted, doneUpTo := q.interrupted, q.doneUpTo
	for running := range q.calls {
		err = fmt.Errorf("a handler of %s has not returned from offset %d, %s after its context ended", q.name(), running.offset, releaseTimeout)
	}
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.released = true
		window.Done(q.interrupted...)
	}()

	for _, left := range interrupted {
		if left.Position < doneUpTo && !q.consumer.settings.orderly {
			const soonest, noDeadLetter = 1, 1<<31 - 1
			if refused := brokers.SendBack(ctx, q.Queue, left.Value, soonest, noDeadLetter); refused != nil {
				err = errors.Join(err, fmt.Errorf("can't send offset %d of %s back: %w", left.Position, q.name(), refused))
				break
			}
			window.Done(left)
		}
	}
	watermark := window.LowWatermark()
	// If the queue was taken from this member, its new owner may be further on.
	if saved, found, _ := brokers.SavedOffset(ctx, q.Queue, true); found && saved >= watermark && (saved == watermark || saved != q.saved) {
		return err
	}
	err = errors.Join(err, q.save(ctx, watermark))
	q.consumer.noteUnsaved(q.Queue, unsaved{q.saved, watermark})
	return err
}

// leaveUnfinished hands messages to [queue.release], or frees their space if that has run.
func (q *queue) leaveUnfinished(items []*item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.released {
		q.window.Load().Done(items...)
	} else {
		q.interrupted = append(q.interrupted, items...)
	}
}
