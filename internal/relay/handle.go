package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/message"
)

// handle is the consumer's handler. It applies a batch of one queue, as far as the first request that is
// still pending. The consumer then calls it again with the rest, after a pause.
func (r *Relay) handle(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	requests := r.readAll(batch)
	r.merger.run(ctx, requests)

	var failure *mqgroup.PartialError
	done := countDone(requests)
	if done < len(requests) {
		failure = &mqgroup.PartialError{Done: done, Err: fmt.Errorf("the relay waits: %w", requests[done].err)}
	}
	if failed := r.reject(ctx, requests[:done]); failed != nil {
		failure, done = failed, failed.Done
	}
	for _, req := range requests[:done] {
		if !req.isRejected() {
			r.counts[req.outcome].Add(1)
		}
	}
	if failure != nil {
		r.unfinished.Store(*batch[0].Queue, requests[done:])
		return consumer.SuspendCurrentQueueAMoment, failure
	}
	return consumer.ConsumeSuccess, nil
}

// readAll parses a batch. On a retry it keeps the outcomes that the last call reached beyond its
// failure, since to apply such a request again would put it after later ones with its id.
func (r *Relay) readAll(batch []*primitive.MessageExt) []*request {
	value, _ := r.unfinished.LoadAndDelete(*batch[0].Queue)
	unfinished, _ := value.([]*request)
	requests := make([]*request, len(batch))
	for i, source := range batch {
		requests[i] = r.read(source)
		if at := slices.IndexFunc(unfinished, requests[i].isSame); at >= 0 {
			requests[i] = unfinished[at]
			if requests[i].isPending() {
				requests[i].err = nil
			}
		}
	}
	return requests
}

func countDone(requests []*request) int {
	if i := slices.IndexFunc(requests, (*request).isPending); i >= 0 {
		return i
	}
	return len(requests)
}

// step is requests that can be applied together: first the submits, and then the cancels.
type step struct{ submits, cancels []*request }

// apply has the effect of applying the requests one by one, in fewer round trips. It stops after a step
// that leaves a request pending.
func (r *Relay) apply(ctx context.Context, requests []*request) {
	for _, s := range plan(requests) {
		r.submitAll(ctx, s.submits)
		if slices.ContainsFunc(s.submits, (*request).isPending) {
			// Cancels go ahead while Redis is full, but not those of a pending message.
			s.cancels = slices.DeleteFunc(s.cancels, func(cancel *request) bool {
				return slices.ContainsFunc(s.submits, func(req *request) bool { return req.isPending() && req.submit.ID == cancel.cancel.ID })
			})
		}
		r.cancelAll(ctx, s.cancels, r.settings.Remember)
		if all := slices.Concat(s.submits, s.cancels); countDone(all) < len(all) {
			failPending(requests, all[countDone(all)].err)
			return
		}
	}
}

// plan makes as few steps as keep the submits in order, and each id's submits and cancels too.
func plan(requests []*request) []step {
	steps := []step{{}}
	// These have the index of the last step that submits, or cancels, each id.
	submitted, cancelled := map[string]int{}, map[string]int{}
	hasCancels := slices.ContainsFunc(requests, func(req *request) bool { return req.cancel != nil })
	for _, req := range requests {
		switch {
		case !req.isPending():
		case req.cancel != nil:
			at := submitted[req.cancel.ID]
			steps[at].cancels, cancelled[req.cancel.ID] = append(steps[at].cancels, req), at
		default:
			if at, ok := cancelled[req.submit.ID]; ok && at == len(steps)-1 {
				steps = append(steps, step{})
			}
			last := len(steps) - 1
			steps[last].submits = append(steps[last].submits, req)
			if hasCancels {
				submitted[req.submit.ID] = last
			}
		}
	}
	return steps
}

// failPending gives an error to the pending requests that have not been tried. They stay pending.
func failPending(requests []*request, cause error) {
	for _, req := range requests {
		if req.isPending() && req.err == nil {
			req.err = cause
		}
	}
}

// Outcome is what became of a message of the inbox.
type Outcome string

// The outcomes of a request that was accepted.
const (
	Scheduled Outcome = "scheduled"
	Duplicate Outcome = "duplicate"
	Cancelled Outcome = "cancelled"
	// Remembered is a cancel that found no message, and waits for it.
	Remembered Outcome = "remembered"
)

// The outcomes of a request that is rejected, and so copied to the rejects topic.
const (
	Invalid  Outcome = "invalid"
	Conflict Outcome = "conflict"
	Quota    Outcome = "quota"
	TooLate  Outcome = "too_late"
	// Overtaken is a message that met a remembered cancel of its id.
	Overtaken Outcome = "overtaken"
	// Outdated is a cancel whose id has since been given to another message.
	Outdated Outcome = "outdated"
)

// Outcomes lists them all.
func Outcomes() []Outcome {
	return []Outcome{Scheduled, Duplicate, Overtaken, Cancelled, Remembered, Invalid, Conflict, Quota, TooLate, Outdated}
}

// IsReject reports whether a message with this outcome was not carried out, and is kept as a reject.
func (o Outcome) IsReject() bool {
	return slices.Contains([]Outcome{Invalid, Conflict, Quota, TooLate, Overtaken, Outdated}, o)
}

var errOutdated = errors.New("the cancel is older than the message")

// fail records an error. Only one that is known to be the request's fault makes it a reject. With any
// other it stays pending, and is tried again.
func (req *request) fail(err error) {
	req.err = err
	_, invalid := errors.AsType[*message.InvalidError](err)
	switch {
	case invalid, errors.Is(err, redisstore.ErrCorrupt):
		req.outcome = Invalid
	case errors.Is(err, message.ErrConflict), errors.Is(err, message.ErrAmbiguous):
		req.outcome = Conflict
	case errors.Is(err, message.ErrQuota): // Waiting for room would let one topic hold up all the others.
		req.outcome = Quota
	case errors.Is(err, message.ErrTooLate):
		req.outcome = TooLate
	case errors.Is(err, errOutdated):
		req.outcome = Outdated
	}
}

func (req *request) isPending() bool { return req.outcome == "" }

func (req *request) isRejected() bool { return req.err != nil && req.outcome != "" }
