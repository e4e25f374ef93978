package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/scheduler/internal/alarm"
)

const (
	// horizon is how soon a topic must have a message due for the poller to track it.
	// Each renewal adds the topics that have come that near, so the others cost nothing.
	horizon = 2*renewEvery + time.Second
	// trustClaimFor is how long the times that a claim returned override the shard's index.
	trustClaimFor = time.Minute
	// unblockEvery is how often blocked topics are tried again if nothing wakes them.
	unblockEvery = 100 * time.Millisecond
	// settleGrace is how long a stopping node tries to settle while Redis is down.
	settleGrace = 10 * time.Second
)

// poller claims one shard's due messages, for the life of one lease.
type poller struct {
	*Scheduler
	shard   int
	lease   *redisstore.Lease
	mailbox *mailbox

	runQueue           *runQueue
	renewAt, unblockAt time.Time
	// missedHints says that hints were lost, so the next renewal must reload every topic.
	missedHints bool
	// leaseEnds is by this node's clock, and errs on the early side.
	leaseEnds time.Time

	// work counts the goroutines that send batches or tidy.
	work    sync.WaitGroup
	tidying atomic.Bool
	// abort ends the poller early, with the cause.
	abort context.CancelCauseFunc
	// unsettledCount counts the outcomes that never reached Redis.
	unsettledCount atomic.Int64
}

func newPoller(s *Scheduler, shard int, lease *redisstore.Lease) *poller {
	return &poller{Scheduler: s, shard: shard, lease: lease, mailbox: s.mailboxes[shard], runQueue: newRunQueue()}
}

// run polls until ctx ends or the shard can't be kept. It then hands the shard
// over and says why, finishes what is in flight, and releases the lease.
func (p *poller) run(ctx context.Context, stopped func(cause error)) error {
	ctx, p.abort = context.WithCancelCause(ctx)
	defer p.abort(nil)
	p.poll(ctx)
	p.mailbox.setBlocked(false)
	p.leave(ctx, p.lease.HandOver)
	stopped(context.Cause(ctx))
	p.finish(ctx)

	if n := p.unsettledCount.Load(); n > 0 {
		return fmt.Errorf("redis was away, so %d messages of shard %d may be sent again", n, p.shard)
	}
	return nil
}

func endsLease(err error) bool {
	return errors.Is(err, redisstore.ErrLeaseLost) || errors.Is(err, redisstore.ErrNewerFormat)
}

func (p *poller) poll(ctx context.Context) {
	timer := alarm.New()
	defer timer.Close()
	for ctx.Err() == nil {
		sleep, err := p.step(ctx)
		switch {
		case endsLease(err):
			p.abort(err)
		case err != nil:
			p.logRedisError("claim due messages", err)
			p.renewAt = time.Time{}
			wait.Sleep(ctx, redisRetryEvery)
		case sleep > 0:
			timer.Reset(sleep)
			select {
			case <-timer.C:
			case <-p.mailbox.wake:
			case <-ctx.Done():
			}
		}
	}
}

// step claims one batch for the next ready topic. If none is ready, it returns how long to sleep.
func (p *poller) step(ctx context.Context) (time.Duration, error) {
	now := p.store.Now()
	notices := p.mailbox.drain(func(topic string, next redisstore.Next) { p.learn(topic, next, now) })
	if notices.recovered {
		for topic := range p.runQueue.topics {
			p.learn(topic, redisstore.Next{}, now)
		}
	}
	p.missedHints = p.missedHints || notices.missed
	if notices.missed || !time.Now().Before(p.renewAt) {
		if err := p.renew(ctx); err != nil {
			return 0, err
		}
		now = p.store.Now()
	}
	// Blocked topics wait until the ready ones are served, or they would be tried after every claim.
	if p.runQueue.ready.Len() == 0 || !time.Now().Before(p.unblockAt) {
		p.unblock(now)
	}
	if e := p.runQueue.pop(now); e != nil {
		return 0, p.serve(ctx, e, now)
	}

	sleep := time.Until(p.renewAt)
	if at := p.runQueue.wakeAt(); !at.IsZero() {
		sleep = min(sleep, at.Sub(now))
	}
	isBlocked := len(p.runQueue.blocked) > 0
	if isBlocked {
		sleep = min(sleep, time.Until(p.unblockAt))
	}
	if p.mailbox.setBlocked(isBlocked) {
		return 0, nil
	}
	return sleep, nil
}

// unblock makes the blocked topics ready again if room has been freed. It also does so
// every unblockEvery, because a sender's capacity can grow without notice.
func (p *poller) unblock(now time.Time) {
	if p.mailbox.roomFreed.Swap(false) || !time.Now().Before(p.unblockAt) {
		p.runQueue.unblock(now)
		p.unblockAt = time.Now().Add(unblockEvery)
	}
}

// learn notes that a topic has messages due at next. It also lifts any wait that the circuit
// breaker imposed, so a zero next only makes the poller ask the breaker again.
func (p *poller) learn(topic string, next redisstore.Next, now time.Time) {
	e := p.runQueue.topics[topic]
	if e == nil && next.Untried.IsZero() && next.Retry.IsZero() {
		return
	}
	if e == nil {
		e = &topicState{topicKey: topicKey{topic, p.destinationOf(topic)}, claimBytes: minClaimBytes}
		p.runQueue.topics[topic] = e
	}
	e.next, e.notBefore = sooner(e.next, next), time.Time{}
	if p.runQueue.blocked[e] {
		p.mailbox.roomFreed.Store(true) // It may have been blocked only for its retries.
	}
	p.runQueue.place(e, now)
}

// mergeIndex merges the shard's index, which has each topic's earliest due time, into the run
// queue. The index doesn't tell untried messages from retries, as a claim's reply does, and
// taking its word would cost each failing topic a claim at every renewal. So a recent
// claim's times win unless the index is earlier. They expire, as they can hide a lost hint.
func (p *poller) mergeIndex(index map[string]time.Time) {
	now := p.store.Now()
	for topic, at := range index {
		e := p.runQueue.topics[topic]
		if e == nil || p.missedHints || at.Before(earlier(e.next.Untried, e.next.Retry)) || time.Since(e.lastClaim) > trustClaimFor {
			p.learn(topic, redisstore.Next{Untried: at, Retry: at}, now)
		}
	}
	p.missedHints = false
}

// renew extends the lease, takes back a dead owner's claims, and starts the removal of
// expired records if there are any.
func (p *poller) renew(ctx context.Context) error {
	callCtx, cancel := uninterrupted(ctx)
	defer cancel()
	asked := time.Now()
	status, err := p.lease.Renew(callCtx, horizon)
	if err == nil && status.NeedsRecover {
		var count int
		count, err = p.lease.Recover(callCtx)
		if count > 0 {
			p.log.Warn("took back unfinished messages, which may arrive twice", "shard", p.shard, "messages", count)
		}
		if err == nil {
			status, err = p.lease.Renew(callCtx, horizon)
		}
	}
	if err != nil {
		return err
	}
	p.renewAt, p.leaseEnds = asked.Add(renewEvery), asked.Add(leaseLength)
	p.mergeIndex(status.Topics)
	if status.NeedsTidy && p.tidying.CompareAndSwap(false, true) {
		p.work.Go(func() {
			defer p.tidying.Store(false)
			if err := p.store.Tidy(ctx, p.shard); err != nil && ctx.Err() == nil {
				p.logRedisError("tidy a shard", err)
			}
		})
	}
	return nil
}

// finish waits for the work in flight, keeping the right to settle it meanwhile.
func (p *poller) finish(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		p.work.Wait()
		close(done)
	}()
	for tick := time.Tick(renewEvery); ; {
		select {
		case <-tick:
			p.leave(ctx, p.lease.HandOver)
		case <-done:
			p.leave(ctx, p.lease.Release)
			return
		}
	}
}

// leave runs the lease's HandOver or Release. If that fails, the lease expires by itself.
func (p *poller) leave(ctx context.Context, step func(context.Context) error) {
	callCtx, cancel := uninterrupted(ctx)
	defer cancel()
	if err := step(callCtx); err != nil {
		p.logRedisError("give up a shard", err)
	}
}

// uninterrupted returns the context for one call to Redis, which a shutdown
// lets finish. Cut short, it could leave a lease or a claim that nobody knows of.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), leaseLength)
}
