package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// A consumer can send a message back to the inbox before its delivery has been settled, so that its id
// is still in use. The submit is tried this often, and this far apart, before [Relay.endDelivery].
const settleTries, settleWait = 10, 25 * time.Millisecond

// submitAll stores the requests' messages, and sets each request's outcome or error.
func (r *Relay) submitAll(ctx context.Context, requests []*request) {
	for try := 0; len(requests) > 0; try++ {
		submits := make([]redisstore.Request, len(requests))
		for i, req := range requests {
			submits[i] = *req.submit
		}
		var unsettled []*request
		for i, result := range r.intake.SubmitRequests(ctx, submits...) {
			if req := requests[i]; try <= settleTries && req.isBlockedByItsDelivery(result) {
				unsettled = append(unsettled, req)
			} else {
				req.setResult(result)
			}
		}
		requests = unsettled
		if try == settleTries {
			requests = slices.DeleteFunc(requests, func(req *request) bool { return !r.endDelivery(ctx, req) })
		} else if len(requests) > 0 {
			wait.Sleep(ctx, settleWait)
		}
	}
}

// isBlockedByItsDelivery reports whether a consumer has sent a message back while delayd doesn't know that it arrived.
func (req *request) isBlockedByItsDelivery(result message.Result) bool {
	return errors.Is(result.Err, message.ErrConflict) && result.State.Live() &&
		(result.State == message.Delivering || result.MaybeSent) && result.DueAt.Equal(req.deliveredDueAt)
}

// endDelivery frees the id of a message that is sent back. No further attempt is needed, since a consumer has had it.
func (r *Relay) endDelivery(ctx context.Context, req *request) bool {
	_, err := r.intake.Cancel(ctx, req.submit.Ref(), message.CancelOptions{Force: true})
	if err != nil && !errors.Is(err, message.ErrTooLate) && !errors.Is(err, message.ErrNotFound) {
		req.fail(err)
		return false
	}
	return true
}

func (req *request) setResult(result message.Result) {
	const advice = "if it is meant to be delivered, send this reject to the inbox as it is"
	switch {
	case result.Err != nil:
		req.fail(result.Err)
	case !result.Duplicate:
		req.outcome = Scheduled
	case result.State == message.Cancelled && isRememberedCancel(result.Status):
		// Only its producer knows whether the cancel was meant for it, or for an earlier use of the id.
		req.outcome, req.err = Overtaken, fmt.Errorf("a cancel of the id %q came first; %s", req.submit.ID, advice)
	case result.State == message.Cancelled && !req.submit.IsSourceOf(result.Status):
		req.fail(fmt.Errorf("%w: just such a message with the id %q has been cancelled, so this may be a retry; %s", message.ErrConflict, result.ID, advice))
	default:
		req.outcome = Duplicate
	}
}
