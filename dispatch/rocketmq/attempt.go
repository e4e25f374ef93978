package rocketmq

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// attempt is one call of [Destination.Send]: it assigns a batch to queues, and runs a [worker] for each.
type attempt struct {
	topic  *topic
	batch  []message.Delivery
	report message.Report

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
		w.to = envelope{queue: placement.queue, broker: placement.Broker, topicType: placement.topicType}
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

// assign returns the indexes of the messages for each queue, in batch order. Those that may go
// anywhere stay together until they fill a request, and only then move to the next queue, because a
// request costs far more than a message.
func assign(plan *plan, batch []message.Delivery, indexes []int) map[placement][]int {
	type openRequest struct {
		placement
		freeBytes int
	}
	placements, open, pinned := map[placement][]int{}, map[string]*openRequest{}, map[message.Queue]placement{}
	for _, i := range indexes {
		d := &batch[i]
		if !d.Queue.IsZero() {
			placement, known := pinned[d.Queue]
			if !known {
				placement = plan.forQueue(d.Queue)
				pinned[d.Queue] = placement
			}
			placements[placement] = append(placements[placement], i)
			continue
		}
		if d.OrderKey != "" {
			placement := plan.forKey(d.OrderKey)
			placements[placement] = append(placements[placement], i)
			continue
		}
		current, size := open[d.Room], encodedSize(d)
		if current == nil || size > current.freeBytes || current.topicType == fifo { // There each goes alone.
			current = &openRequest{plan.forRoom(d.Room), maxRequestBytes}
			open[d.Room] = current
		}
		current.freeBytes -= size
		placements[current.placement] = append(placements[current.placement], i)
	}
	return placements
}

// logMovesEvery spaces the warnings that a topic's keys have left their broker.
const logMovesEvery = time.Minute

// topic is what a [Destination] knows of one topic, in all its clusters.
type topic struct {
	name    string
	options *Options
	// routes has the topic's route in each cluster.
	routes []*route

	mu sync.Mutex
	// Each tier has its own selector. If they shared one, two rooms that sent
	// by turns would each see only every second queue.
	selectors     map[tier]selector.Func
	movesLoggedAt time.Time
}

func newTopic(name string, options *Options) *topic {
	t := &topic{name: name, options: options, selectors: map[tier]selector.Func{}}
	for _, cluster := range options.Clusters {
		t.routes = append(t.routes, newRoute(cluster, name, options))
	}
	return t
}

// refresh starts the lookups that are due, and waits a little for those that
// an attempt should not go without.
func (t *topic) refresh(ctx context.Context, pinned map[message.Queue]bool) {
	var needed []*lookup
	for _, route := range t.routes {
		if lookup := route.refresh(pinned); lookup != nil {
			needed = append(needed, lookup)
		}
	}
	for _, lookup := range needed {
		wait.SleepUnless(ctx, time.Until(lookup.waitUntil), lookup.done)
	}
}

// plan returns a plan based on the brokers' health now. It counts those in failed as down.
func (t *topic) plan(failed rejections) *plan {
	clusters := make([]*clusterState, len(t.routes))
	for i, route := range t.routes {
		clusters[i] = route.state(failed)
	}
	return newPlan(t.options, clusters, t.selector)
}

func (t *topic) selector(of tier) selector.Func {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.selectors[of] == nil {
		t.selectors[of] = t.options.Unkeyed()
	}
	return t.selectors[of]
}

// logKeysMoved tells the operator that order is no longer kept for a broker's keys.
func (t *topic) logKeysMoved(own *target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.movesLoggedAt) >= logMovesEvery {
		t.movesLoggedAt = time.Now()
		own.route.cluster.log.Warn("order keys are moving off a failing broker, and may be read out of order",
			"topic", t.name, "cause", own.cause.Err)
	}
}
