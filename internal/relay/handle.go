package relay

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// handle relays a batch of one queue, as far as the first request that must wait.
func (r *Relay) handle(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	requests := r.readAll(batch)
	r.merger.run(ctx, requests)

	var failure *mqgroup.PartialError
	done := countDone(requests)
	if done < len(requests) {
		failure = &mqgroup.PartialError{Done: done, Err: fmt.Errorf("the relay waits: %w", requests[done].err)}
	}
	if unkept := r.reject(ctx, requests[:done]); unkept != nil {
		failure, done = unkept, unkept.Done
	}
	for _, req := range requests[:done] {
		if !req.isRejected() {
			r.counts[req.outcome].Add(1)
		}
	}
	if failure != nil {
		r.returned.Store(*batch[0].Queue, requests[done:])
		return consumer.SuspendCurrentQueueAMoment, failure
	}
	return consumer.ConsumeSuccess, nil
}

// readAll keeps the outcomes that an earlier call reached beyond its failure. To apply
// such a request again would put it after later ones with its id.
func (r *Relay) readAll(batch []*primitive.MessageExt) []*request {
	value, _ := r.returned.LoadAndDelete(*batch[0].Queue)
	returned, _ := value.([]*request)
	requests := make([]*request, len(batch))
	for i, source := range batch {
		requests[i] = r.read(source)
		if at := slices.IndexFunc(returned, requests[i].isSame); at >= 0 {
			if requests[i] = returned[at]; requests[i].mustWait() {
				requests[i].err = nil
			}
		}
	}
	return requests
}

// countDone counts the requests before the first that must wait.
func countDone(requests []*request) int {
	if i := slices.IndexFunc(requests, (*request).mustWait); i >= 0 {
		return i
	}
	return len(requests)
}

// step is requests that can be applied together: first the submits, and then the cancels.
type step struct{ submits, cancels []*request }

// apply has the effect of applying the requests one by one, and stops after a step in which one must wait.
func (r *Relay) apply(ctx context.Context, requests []*request) {
	for _, s := range plan(requests) {
		r.submitAll(ctx, s.submits)
		failed := slices.IndexFunc(s.submits, (*request).mustWait)
		if failed >= 0 {
			// A cancel needs no room, so it goes ahead while Redis is full, unless its message has to wait.
			s.cancels = slices.DeleteFunc(s.cancels, func(cancel *request) bool {
				return slices.ContainsFunc(s.submits, func(req *request) bool { return req.mustWait() && req.submit.ID == cancel.cancel.ID })
			})
		}
		r.cancelAll(ctx, s.cancels, r.settings.Remember)
		if all := slices.Concat(s.submits, s.cancels); countDone(all) < len(all) {
			putOff(requests, all[countDone(all)].err)
			return
		}
	}
}

// plan makes as few steps as keep the submits in order, and each id's submits and cancels too.
func plan(requests []*request) []step {
	steps := []step{{}}
	// Each has the last step with a request of that kind, by id.
	submitted, cancelled := map[string]int{}, map[string]int{}
	hasCancels := slices.ContainsFunc(requests, func(req *request) bool { return req.cancel != nil })
	for _, req := range requests {
		switch {
		case !req.mustWait():
		case req.cancel != nil:
			at := submitted[req.cancel.ID]
			steps[at].cancels, cancelled[req.cancel.ID] = append(steps[at].cancels, req), at
		default:
			if at, ok := cancelled[req.submit.ID]; ok && at == len(steps)-1 {
				steps = append(steps, step{})
			}
			last := len(steps) - 1
			if steps[last].submits = append(steps[last].submits, req); hasCancels {
				submitted[req.submit.ID] = last
			}
		}
	}
	return steps
}

// putOff gives a cause to the requests that have not been tried.
func putOff(requests []*request, cause error) {
	for _, req := range requests {
		if req.mustWait() && req.err == nil {
			req.err = cause
		}
	}
}
