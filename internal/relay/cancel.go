package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// sameMillisecond tells a cancel which submits were stored before it within its own millisecond, where
// store times can't. It sees the requests in order, and keeps the latest millisecond's submits by id.
type sameMillisecond struct {
	storedMs int64
	submits  map[string][]seenSubmit
}

type seenSubmit struct {
	source    string
	logOffset int64
}

func (t *sameMillisecond) note(req *request) {
	at := req.position()
	if t.submits == nil || at.storedMs != t.storedMs {
		t.storedMs, t.submits = at.storedMs, map[string][]seenSubmit{}
	}
	switch {
	case req.submit != nil:
		if s := (seenSubmit{req.submit.Source, at.logOffset}); !slices.Contains(t.submits[req.submit.ID], s) {
			t.submits[req.submit.ID] = append(t.submits[req.submit.ID], s)
		}
	case req.cancel != nil:
		for _, s := range t.submits[req.cancel.ID] {
			if s.logOffset < at.logOffset && !slices.Contains(req.earlierSources, s.source) {
				req.earlierSources = append(req.earlierSources, s.source)
			}
		}
	}
}

// follows reports whether a cancel came after a message that was stored in the same millisecond. It
// surely did if the id is one that the producer's client made, since such an id is used only once.
func (req *request) follows(known message.Status) bool {
	isSource := func(source string) bool { return (&redisstore.Request{Source: source}).IsSourceOf(known) }
	return isSource(known.ID) || slices.ContainsFunc(req.earlierSources, isSource)
}
