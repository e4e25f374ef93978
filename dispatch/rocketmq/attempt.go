package rocketmq

import (
	"context"
	"maps"
	"sync"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/message"
)

// attempt is one call of Send.
type attempt struct {
	topic  *topic
	batch  []message.Delivery
	report message.Report
	// refusals has the errors of the messages that must not be sent, by index. It is usually nil.
	refusals map[int]error

	mu sync.Mutex
	// doubts has the failure of each message that is being sent again although a broker may have it.
	doubts map[int]message.Outcome
}

// doubt notes that the messages may have been stored, whatever their later requests say.
func (a *attempt) doubt(outcome message.Outcome, indexes []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.doubts == nil {
		a.doubts = map[int]message.Outcome{}
	}
	for _, i := range indexes {
		a.doubts[i] = outcome
	}
}

// reportWithDoubts passes an outcome on, with MaybeSent for the messages in doubt.
func (a *attempt) reportWithDoubts(outcome message.Outcome, indexes ...int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.doubts == nil || outcome.Verdict == message.Accepted {
		a.report(outcome, indexes...)
		return
	}
	for _, i := range indexes {
		own := outcome
		if earlier, inDoubt := a.doubts[i]; inDoubt {
			if outcome.Verdict == message.Skipped { // It was tried, but nothing says that it is at fault.
				own = message.Outcome{Verdict: message.Unavailable, Endpoint: earlier.Endpoint, Err: earlier.Err}
			}
			own.MaybeSent = true
		}
		a.report(own, i)
	}
}

// failures are the brokers that have turned some messages away in this attempt.
type failures map[*broker]message.Outcome

// place sends messages to their queues, side by side. What a broker certainly
// didn't take is placed again without that broker.
func (a *attempt) place(ctx context.Context, indexes []int, failed failures) {
	plan := a.topic.plan(failed)
	slots := assign(plan, a.batch, indexes)
	if plan.left != nil {
		a.topic.keysLeft(plan.left)
	}
	var lanes sync.WaitGroup
	for slot, indexes := range slots {
		l := &lane{attempt: a, slot: slot, reporter: keyorder.New(a.batch, a.reportWithDoubts), partial: plan.anyHealthy(slot.target)}
		if slot.condition == down {
			l.settle(slot.trouble, indexes)
			continue
		}
		lanes.Go(func() {
			if l.run(ctx, indexes); len(l.stranded) > 0 {
				more := failures{slot.broker: l.strandedBy}
				maps.Copy(more, failed)
				a.place(ctx, l.stranded, more)
			}
		})
	}
	lanes.Wait()
}

// assign gives each slot the indexes of its messages, in batch order. Those
// with no order key stay together until they fill a request, and only then
// move to the next queue, because a request costs far more than a message.
func assign(plan *plan, batch []message.Delivery, indexes []int) map[slot][]int {
	type turn struct {
		slot
		freeBytes int
	}
	slots, turns := map[slot][]int{}, map[string]*turn{}
	for _, i := range indexes {
		d := &batch[i]
		if d.OrderKey != "" {
			slot := plan.forKey(d.OrderKey)
			slots[slot] = append(slots[slot], i)
			continue
		}
		current, size := turns[d.Room], encodedSize(d)
		if current == nil || size > current.freeBytes {
			current = &turn{plan.forRoom(d.Room), maxRequestBytes}
			turns[d.Room] = current
		}
		current.freeBytes -= size
		slots[current.slot] = append(slots[current.slot], i)
	}
	return slots
}
