package consumerdelay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/wait"
)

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

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
