package relay

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

const (
	// maxCancels bounds the concurrent cancels. The store batches them into few round trips.
	maxCancels = 64
	// clockMargin is how far a broker's clock may be behind Redis's, when a cancel's age is judged.
	clockMargin = time.Second
)

// cancelAll applies the requests that are cancels. One that finds no message is remembered for the given
// time, unless that is zero.
func (r *Relay) cancelAll(ctx context.Context, requests []*request, remember time.Duration) {
	var cancels errgroup.Group
	cancels.SetLimit(maxCancels)
	for _, req := range requests {
		if req.cancel != nil {
			cancels.Go(func() error {
				if err := r.cancel(ctx, req, remember); err != nil {
					req.fail(err)
				}
				return nil
			})
		}
	}
	_ = cancels.Wait() // Each request has its own error.
}

func (r *Relay) cancel(ctx context.Context, req *request, remember time.Duration) error {
	known, err := r.intake.Get(ctx, *req.cancel)
	switch {
	case errors.Is(err, message.ErrNotFound), err == nil && isRememberedCancel(known):
		if remember == 0 {
			req.outcome = Remembered // as it will be when the relay reaches it
			return nil
		}
		known, err = r.intake.Cancel(ctx, *req.cancel, message.CancelOptions{Remember: remember})
	case errors.Is(err, message.ErrAmbiguous):
		return fmt.Errorf("%w: several messages have the id %q; say which with %s or %s", message.ErrAmbiguous, req.cancel.ID, propertyTopic, propertyOrderKey)
	case err != nil:
	case req.isOlderThan(known):
		return fmt.Errorf("%w that now has the id %q, which is left alone; send a new cancel if it is meant", errOutdated, known.ID)
	default:
		// Not by id: while one node reads ahead, another may apply this cancel and the id's next submit.
		known, err = r.intake.CancelExactly(ctx, known)
	}
	switch {
	case err != nil:
		return err
	case isRememberedCancel(known):
		req.outcome = Remembered
	default:
		req.outcome = Cancelled
	}
	return nil
}

// isRememberedCancel reports whether a status stands for a cancel that found no message.
func isRememberedCancel(status message.Status) bool { return status.Topic == "" }

// isOlderThan reports whether a cancel can't have meant this message, as when the cancel is read again
// after its id was reused. If the message came through the inbox too, both times are the broker's.
func (req *request) isOlderThan(known message.Status) bool {
	cancelStoredMs := req.source.StoreTimestamp
	if known.State == message.Cancelled {
		return false
	}
	if storedMs, err := strconv.ParseInt(known.Properties[redisstore.PropertyStoredMs], 10, 64); err == nil {
		return storedMs > cancelStoredMs || storedMs == cancelStoredMs && !req.follows(known)
	}
	return known.CreatedAt.After(time.UnixMilli(cancelStoredMs).Add(clockMargin))
}
