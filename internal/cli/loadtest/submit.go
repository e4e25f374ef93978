package loadtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// answerGrace is how long a submit under way may take once the run has ended. Its
// answer says whether there is something to cancel.
const answerGrace = 2 * time.Second

// submitLoad ends at the first message that is not accepted. A caller that is behind
// the plan catches up as fast as it can, and the due times stay as they were.
func (r *run) submitLoad(ctx context.Context) error {
	callers, ctx := errgroup.WithContext(ctx)
	var nextIndex atomic.Int64
	for range r.Callers {
		callers.Go(func() error {
			batch := make([]message.Message, 0, r.Batch)
			for {
				first := int(nextIndex.Add(int64(r.Batch))) - r.Batch
				if first >= r.Messages {
					return nil
				}
				if !wait.Sleep(ctx, r.start+r.dueAfterFirst(first)-r.now()) {
					return ctx.Err()
				}
				batch = batch[:0]
				for i := first; i < min(first+r.Batch, r.Messages); i++ {
					batch = append(batch, r.message(i, message.At(r.firstDue.Add(r.dueAfterFirst(i)))))
				}
				if _, err := r.submit(ctx, first, batch...); err != nil {
					return fmt.Errorf("a submit failed: %w", err)
				}
			}
		})
	}
	return callers.Wait()
}

// submit sends messages whose numbers start at first, and notes what became of each.
// It returns the first one's status, and the first error.
func (r *run) submit(ctx context.Context, first int, messages ...message.Message) (_ message.Status, err error) {
	call, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		wait.Sleep(call, answerGrace) // It ends early if the call returns.
		abandon()
	})()

	results := make([]message.Result, 1)
	if len(messages) == 1 {
		results[0], _ = r.Node.Submit(call, messages[0]) // The result has the error too.
	} else {
		results = r.Node.SubmitBatch(call, messages)
	}
	for i := range results {
		result := &results[i]
		if result.Err == nil {
			r.accept(first+i, result.CreatedAt.After(result.DueAt))
		} else if failure, ok := errors.AsType[*client.Error](result.Err); ok && failure.MaybeApplied {
			r.set(first+i, maybeAccepted)
		}
		if err == nil {
			err = result.Err
		}
	}
	return results[0].Status, err
}

const (
	cancelCallers = 64
	// rememberFor outlasts a submit that is still on its way to Redis.
	rememberFor = time.Minute
)

// cancel reports whether it stopped the message. One that has gone already is no error.
func (r *run) cancel(ctx context.Context, i int) (stopped bool, err error) {
	// Force ends retries too, which would go on for ever once nobody receives.
	options := message.CancelOptions{Force: true}
	_, err = r.Node.Cancel(ctx, r.ref(i), options)
	if state, _ := r.lookUp(i); state == maybeAccepted && errors.Is(err, message.ErrNotFound) {
		// The submit may yet arrive. A full Redis refuses this, which must not stop the other cancels.
		options.Remember = rememberFor
		_, _ = r.Node.Cancel(ctx, r.ref(i), options)
	}
	if err != nil && !errors.Is(err, message.ErrTooLate) && !errors.Is(err, message.ErrNotFound) {
		return false, err
	}
	r.set(i, cancelled)
	return err == nil, nil
}

// cancelOutstanding cancels what has not arrived. It goes by id, not by filter, to spare another run on
// the topic. It gives up at the first failure, and returns how many of the load it stopped.
func (r *run) cancelOutstanding(ctx context.Context) (int, error) {
	if count := r.countOutstanding(); count > 0 {
		r.Cancelling(count)
	}
	callers, ctx := errgroup.WithContext(ctx)
	callers.SetLimit(cancelCallers)
	var count atomic.Int64
	for i := 0; i < r.Messages+r.probes && ctx.Err() == nil; i++ {
		if !r.outstanding(i) {
			continue
		}
		callers.Go(func() error {
			stopped, err := r.cancel(ctx, i)
			if stopped && i < r.Messages {
				count.Add(1)
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		// Not wrapped: the run's own error is the one to explain.
		return int(count.Load()), fmt.Errorf("up to %d messages are left in %s, with ids that start %s, since a cancel failed: %s",
			r.countOutstanding(), r.Topic, r.idPrefix, err.Error())
	}
	return int(count.Load()), nil
}

func (r *run) countOutstanding() (count int) {
	for i := range r.Messages + r.probes {
		if r.outstanding(i) {
			count++
		}
	}
	return count
}
