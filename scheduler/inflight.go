package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// startWithin is how long a claimed message may wait for its send to start. It
// can't be cancelled meanwhile, so after that it is released to the store.
const startWithin = time.Second

var errNoOutcome = errors.New("the sender reported no outcome")

// inFlight is one claimed batch. One goroutine sends it, and another settles its messages
// as their outcomes come in, so that a slow send doesn't hold up the rest.
type inFlight struct {
	*poller
	topicKey
	batch     *redisstore.Batch
	claimedAt time.Time
	// settled is set once every message is settled.
	settled atomic.Bool

	// ready wakes the settling goroutine.
	ready      chan struct{}
	mu         sync.Mutex
	reported   []bool
	unreported int
	// unsettled collects the outcomes that arrive while a call to Redis is under way.
	unsettled []redisstore.Settlement
}

// newInFlight takes a batch that was charged to the budget.
func newInFlight(p *poller, a topicKey, batch *redisstore.Batch, claimedAt time.Time) *inFlight {
	return &inFlight{
		poller: p, topicKey: a, batch: batch, claimedAt: claimedAt,
		ready: make(chan struct{}, 1), reported: make([]bool, len(batch.Messages)), unreported: len(batch.Messages),
	}
}

// run starts the send, and settles until no message is left.
func (f *inFlight) run(ctx context.Context, startBy time.Time) {
	f.work.Go(func() { f.send(ctx, startBy) })
	var failure error
	for left := len(f.reported); left > 0; {
		<-f.ready
		f.mu.Lock()
		settlements := f.unsettled
		f.unsettled = nil
		f.mu.Unlock()
		if len(settlements) == 0 {
			continue
		}
		if failure == nil {
			failure = f.settle(ctx, settlements)
		}
		if failure != nil && !endsLease(failure) {
			f.unsettledCount.Add(int64(len(settlements)))
		}
		var freed charge
		for _, s := range settlements {
			freed.add(&f.batch.Messages[s.Index])
		}
		f.budget.release(f.topicKey, freed)
		f.wakeBlocked()
		left -= len(settlements)
	}
	f.settled.Store(true)
	f.mailbox.post(f.topic, redisstore.Next{}) // The topic's next claim may be waiting for this batch.
}

// send calls the sender, and reports whatever it left unreported as failed.
func (f *inFlight) send(ctx context.Context, startBy time.Time) {
	all := make([]int, len(f.batch.Messages))
	for i := range f.batch.Messages {
		all[i] = i
		// No send may start once a TTL has run out.
		if m := &f.batch.Messages[i]; m.TTL > 0 {
			left := m.DueAt.Add(m.TTL + time.Millisecond).Sub(f.store.Now())
			startBy = earlier(startBy, time.Now().Add(left))
		}
	}
	ctx, cancel := context.WithDeadline(ctx, startBy)
	defer cancel()
	if ctx.Err() != nil {
		f.report(message.Outcome{Verdict: message.Skipped}, all...)
		return
	}
	f.sender.Send(ctx, f.batch.Messages, f.report)
	f.report(message.Outcome{Verdict: message.Failed, MaybeSent: true, Err: errNoOutcome}, all...)
}

// report is the batch's [message.Report]. Only the first outcome of a message counts.
func (f *inFlight) report(outcome message.Outcome, indexes ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	others := f.health.endpointStats(f.topic, outcome.Endpoint)
	var count byAttempt[int]
	f.unsettled = slices.Grow(f.unsettled, min(len(indexes), f.unreported))
	for _, i := range indexes {
		if f.reported[i] {
			continue
		}
		f.reported[i], f.unreported = true, f.unreported-1
		past := history{attempt: f.batch.Messages[i].Attempt}
		past.faults, past.lastAttempt = f.batch.Faults(i)
		settlement := f.policy.decide(outcome, past, others)
		settlement.Index = i
		f.unsettled = append(f.unsettled, settlement)
		if past.attempt == 1 {
			count.untried++
		} else {
			count.retries++
		}
		f.logFailure(&f.batch.Messages[i], settlement)
	}
	if count == (byAttempt[int]{}) {
		return
	}
	f.health.record(attempts{topicKey: f.topicKey, outcome: outcome, count: count, claimedAt: f.claimedAt, endedAt: time.Now()})
	wait.Wake(f.ready)
}

func (f *inFlight) logFailure(d *message.Delivery, s redisstore.Settlement) {
	switch s.Action {
	case redisstore.Retry:
		f.throttled.Warn("a send failed, and will be tried again", "topic", d.Topic, "id", d.ID, "attempt", d.Attempt, "error", s.Error)
	case redisstore.Bury:
		f.throttled.Warn("a message is a dead letter", "topic", d.Topic, "id", d.ID, "reason", s.Reason, "error", s.Error)
	case redisstore.Ack, redisstore.Release:
	}
}

// settle writes outcomes to the store. It keeps trying through an outage of Redis,
// because giving up means that the messages are sent again.
func (f *inFlight) settle(ctx context.Context, settlements []redisstore.Settlement) error {
	giveUpAt := time.Now().Add(settleGrace)
	for {
		callCtx, cancel := uninterrupted(ctx)
		next, err := f.batch.Settle(callCtx, settlements...)
		cancel()
		if err == nil {
			f.mailbox.post(f.topic, next)
			return nil
		}
		if endsLease(err) {
			f.abort(err)
			return err
		}
		f.logRedisError("record outcomes", err)
		if ctx.Err() == nil {
			giveUpAt = time.Now().Add(settleGrace)
		} else if time.Now().After(giveUpAt) {
			return err
		}
		time.Sleep(redisRetryEvery)
	}
}
