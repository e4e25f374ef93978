package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// A consumer can send a message back to the inbox before its delivery has been settled, so that its id
// is still in use. The submit is tried this often, and this far apart, before [Relay.endDelivery].
const settleTries, settleWait = 10, 25 * time.Millisecond

// submitAll stores the requests' messages, and sets each request's outcome or error.
func (r *Relay) submitAll(ctx context.Context, requests []*request) {
	requests = r.dropSuperseded(ctx, requests)
	for try := 0; len(requests) > 0; try++ {
		submits := make([]redisstore.Request, len(requests))
		for i, req := range requests {
			submits[i] = req.asked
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

// dropSuperseded settles the submits that are read again after the inbox has given their id to another
// message, and returns the rest. The store would take them for conflicts, or even for new messages.
func (r *Relay) dropSuperseded(ctx context.Context, requests []*request) []*request {
	isFirstRead := func(req *request) bool { return !req.mayBeRepeat }
	concurrently(slices.DeleteFunc(slices.Clone(requests), isFirstRead), func(req *request) {
		known, err := r.intake.Revision(ctx, req.asked.Ref())
		switch {
		case err != nil: // The submit meets any error again, and reports it.
		case !known.Created.Relayed || !req.isBefore(known.Created):
		case req.asked.IsSourceOf(known.Status): // Its producer's retry, in another queue, was read first.
			req.outcome = Duplicate
		default:
			req.outcome = Superseded
		}
	})
	return slices.DeleteFunc(slices.Clone(requests), func(req *request) bool { return !req.isPending() })
}

// isBlockedByItsDelivery reports whether a consumer has sent a message back while delayd doesn't know that it arrived.
func (req *request) isBlockedByItsDelivery(result message.Result) bool {
	return errors.Is(result.Err, message.ErrConflict) && result.State.Live() &&
		(result.State == message.Delivering || result.MaybeSent) && result.DueAt.Equal(req.deliveredDueAt)
}

// endDelivery frees the id of a message that is sent back. No further attempt is needed, since a consumer has had it.
func (r *Relay) endDelivery(ctx context.Context, req *request) bool {
	_, err := r.intake.Cancel(ctx, req.asked.Ref(), message.CancelOptions{Force: true})
	if err != nil && !errors.Is(err, message.ErrTooLate) && !errors.Is(err, message.ErrNotFound) {
		req.fail(err)
		return false
	}
	return true
}

const resendAdvice = "if it is meant to be delivered, send this reject to the inbox as it is"

func (req *request) overtaken() error {
	return &rejection{Overtaken, fmt.Sprintf("a cancel of the id %q came first; %s", req.ref.ID, resendAdvice)}
}

func (req *request) setResult(result message.Result) {
	switch {
	case result.Err != nil:
		req.fail(result.Err)
	case !result.Duplicate:
		req.outcome = Scheduled
	case result.State == message.Cancelled && isRememberedCancel(result.Status):
		// Only its producer knows whether the cancel was meant for it, or for an earlier use of the id.
		req.fail(req.overtaken())
	case result.State == message.Cancelled && !req.asked.IsSourceOf(result.Status):
		req.fail(fmt.Errorf("%w: just such a message with the id %q has been cancelled, so this may be a retry; %s", message.ErrConflict, result.ID, resendAdvice))
	default:
		req.outcome = Duplicate
	}
}

// delayStart returns the time from which a request's delay counts: the end of the millisecond in which
// the broker stored it.
//
// A message with a delay level or a timer, such as a consumer's retry, reaches the inbox only after that
// has run, and its wait so far is part of its delay. The broker's clock and the producer's both tell
// when that wait began. The later counts, so that nothing is early.
func delayStart(source *primitive.MessageExt) time.Time {
	storedMs, sentMs := source.StoreTimestamp, source.StoreTimestamp
	if source.GetProperty(primitive.PropertyRealTopic) == source.Topic {
		if level, _ := strconv.Atoi(source.GetProperty(primitive.PropertyDelayTimeLevel)); level > 0 {
			sentMs = storedMs - convert.Levels(protocol.DefaultDelayLevels()).Delay(level).Milliseconds()
		} else if enqueuedMs, err := strconv.ParseInt(source.GetProperty("TIMER_ENQUEUE_MS"), 10, 64); err == nil {
			sentMs = enqueuedMs
		}
	}
	return time.UnixMilli(min(max(sentMs, source.BornTimestamp), storedMs) + 1)
}

// isBackdated reports whether a message's store time is before a moment at which, by Redis's clock, its
// queue was seen without it. The broker's clock is then behind, and would make the message early.
func (r *Relay) isBackdated(source *primitive.MessageExt) bool {
	q, _ := r.hold.get(*source.Queue)
	if q.passed.at.IsZero() || source.QueueOffset < q.passed.end {
		return false
	}
	absentAt := r.options.Redis.Now().Add(-time.Since(q.passed.at))
	return absentAt.Sub(time.UnixMilli(source.StoreTimestamp)) > mqgroup.ClockTolerance
}
