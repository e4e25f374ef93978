package loadtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/message"
)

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
