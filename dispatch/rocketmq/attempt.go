package rocketmq

import (
	"context"
	"maps"
	"sync"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/message"
)

// attempt is one call of [Destination.Send]: it assigns a batch to queues, and runs a [worker] for each.
type attempt struct {
	topic  *topic
	batch  []message.Delivery
	report message.Report
	// refusals has the errors of the messages that must not be sent, by index. It is usually nil.
	refusals map[int]error

	mu sync.Mutex
	// maybeSent has, by index, the failure of each message that is being sent again although a broker
	// may have stored it.
	maybeSent map[int]message.Outcome
}

// noteMaybeSent records that the messages may have been stored, whatever their later requests say.
func (a *attempt) noteMaybeSent(outcome message.Outcome, indexes []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.maybeSent == nil {
		a.maybeSent = map[int]message.Outcome{}
	}
	for _, i := range indexes {
		a.maybeSent[i] = outcome
	}
}

// reportOutcome passes an outcome on, and sets MaybeSent for the messages in a.maybeSent.
func (a *attempt) reportOutcome(outcome message.Outcome, indexes ...int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.maybeSent == nil || outcome.Verdict == message.Accepted {
		a.report(outcome, indexes...)
		return
	}
	for _, i := range indexes {
		own := outcome
		if earlier, maybeSent := a.maybeSent[i]; maybeSent {
			if outcome.Verdict == message.Skipped { // It was tried, but nothing says that it is at fault.
				own = message.Outcome{Verdict: message.Unavailable, Endpoint: earlier.Endpoint, Err: earlier.Err}
			}
			own.MaybeSent = true
		}
		a.report(own, i)
	}
}

// rejections are the brokers that certainly did not store a request of this attempt, and why.
type rejections map[*broker]message.Outcome

// place sends messages to all their queues at once. What a broker certainly did not store is placed
// again, with that broker counted as down.
func (a *attempt) place(ctx context.Context, indexes []int, failed rejections) {
	plan := a.topic.plan(failed)
	placements := assign(plan, a.batch, indexes)
	if plan.movedFrom != nil {
		a.topic.logKeysMoved(plan.movedFrom)
	}
	var workers sync.WaitGroup
	for placement, indexes := range placements {
		w := &worker{attempt: a, placement: placement, reporter: keyorder.New(a.batch, a.reportOutcome), partial: plan.anyHealthy(placement.target)}
		if placement.condition == down {
			w.finish(placement.cause, indexes)
			continue
		}
		workers.Go(func() {
			w.run(ctx, indexes)
			if len(w.unsent) > 0 {
				more := rejections{placement.broker: w.unsentCause}
				maps.Copy(more, failed)
				a.place(ctx, w.unsent, more)
			}
		})
	}
	workers.Wait()
}

// assign returns the indexes of the messages for each queue, in batch order. Those with no order key
// stay together until they fill a request, and only then move to the next queue, because a request costs
// far more than a message.
func assign(plan *plan, batch []message.Delivery, indexes []int) map[placement][]int {
	type openRequest struct {
		placement
		freeBytes int
	}
	placements, open := map[placement][]int{}, map[string]*openRequest{}
	for _, i := range indexes {
		d := &batch[i]
		if d.OrderKey != "" {
			placement := plan.forKey(d.OrderKey)
			placements[placement] = append(placements[placement], i)
			continue
		}
		current, size := open[d.Room], encodedSize(d)
		if current == nil || size > current.freeBytes {
			current = &openRequest{plan.forRoom(d.Room), maxRequestBytes}
			open[d.Room] = current
		}
		current.freeBytes -= size
		placements[current.placement] = append(placements[current.placement], i)
	}
	return placements
}
