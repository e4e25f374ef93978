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
// can't be cancelled meanwhile, so after that it is handed back.
const startWithin = time.Second

var errNoOutcome = errors.New("the sender reported no outcome")

// flight sends one batch, and settles its messages as their outcomes come in.
type flight struct {
	*poller
	account
	batch     *redisstore.Batch
	claimedAt time.Time
	// landed is set once every message is settled.
	landed atomic.Bool

	ready      chan struct{}
	mu         sync.Mutex
	reported   []bool
	unreported int
	// unsettled gathers while a settlement is on its way to Redis.
	unsettled []redisstore.Settlement
}

// newFlight takes a batch that was charged to the budget.
func newFlight(p *poller, a account, batch *redisstore.Batch, claimedAt time.Time) *flight {
	return &flight{
		poller: p, account: a, batch: batch, claimedAt: claimedAt,
		ready: make(chan struct{}, 1), reported: make([]bool, len(batch.Messages)), unreported: len(batch.Messages),
	}
}

func (f *flight) run(ctx context.Context, startBy time.Time) {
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
			f.unrecorded.Add(int64(len(settlements)))
		}
		var freed holding
		for _, s := range settlements {
			freed.add(&f.batch.Messages[s.Index])
		}
		f.budget.release(f.account, freed)
		f.wakeBlocked()
		left -= len(settlements)
	}
	f.landed.Store(true)
	f.inbox.post(f.topic, redisstore.Next{}) // The next claim may be waiting for this.
}

func (f *flight) send(ctx context.Context, startBy time.Time) {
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

// report is the flight's [message.Report]. Only the first outcome of a message counts.
func (f *flight) report(outcome message.Outcome, indexes ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	others := f.health.neighbours(f.topic, outcome.Endpoint)
	var count byKind[int]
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
		f.trouble.attempt(&f.batch.Messages[i], settlement)
	}
	if count == (byKind[int]{}) {
		return
	}
	f.health.record(attempts{account: f.account, outcome: outcome, count: count, claimedAt: f.claimedAt, endedAt: time.Now()})
	wait.Wake(f.ready)
}

// settle records outcomes. It outlasts an outage of Redis,
// because giving up means sending the messages again.
func (f *flight) settle(ctx context.Context, settlements []redisstore.Settlement) error {
	giveUpAt := time.Now().Add(settleGrace)
	for {
		steady, cancel := uninterrupted(ctx)
		next, err := f.batch.Settle(steady, settlements...)
		cancel()
		if err == nil {
			f.inbox.post(f.topic, next)
			return nil
		}
		if endsLease(err) {
			f.abort(err)
			return err
		}
		f.trouble.report("record outcomes", err)
		if ctx.Err() == nil {
			giveUpAt = time.Now().Add(settleGrace)
		} else if time.Now().After(giveUpAt) {
			return err
		}
		time.Sleep(redisRetryEvery)
	}
}
