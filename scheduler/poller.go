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
	// horizon is how far ahead a poller keeps topics in mind. Each renewal
	// brings in those that have come near, so distant ones cost nothing.
	horizon = 2*renewEvery + time.Second
	// trustClaimFor is how long what a claim has told of a topic counts for more than the shard's index.
	trustClaimFor = time.Minute
	// unblockEvery is how often topics that found no room look again unasked.
	unblockEvery = 100 * time.Millisecond
	// settleGrace is how long a stopping node tries to record an outcome in a Redis that is away.
	settleGrace = 10 * time.Second
)

// poller claims one shard's due messages, for the life of one lease.
type poller struct {
	*Scheduler
	shard int
	lease *redisstore.Lease
	inbox *inbox

	agenda             *agenda
	renewAt, unblockAt time.Time
	// missedHints is set until the shard's index has made up for them.
	missedHints bool
	// leaseEnds is by this node's clock, and never later than by Redis's.
	leaseEnds time.Time

	// work counts the goroutines that send batches or tidy.
	work    sync.WaitGroup
	tidying atomic.Bool
	// abort ends the poller early, with the cause.
	abort context.CancelCauseFunc
	// unrecorded counts the outcomes that never reached Redis.
	unrecorded atomic.Int64
}

func newPoller(s *Scheduler, shard int, lease *redisstore.Lease) *poller {
	return &poller{Scheduler: s, shard: shard, lease: lease, inbox: s.inboxes[shard], agenda: newAgenda()}
}

// run polls until ctx ends or the shard can't be kept. It then hands the shard
// over and says why, finishes what is in flight, and releases the lease.
func (p *poller) run(ctx context.Context, stopped func(cause error)) error {
	ctx, p.abort = context.WithCancelCause(ctx)
	defer p.abort(nil)
	p.poll(ctx)
	p.inbox.wakeForRoom(false)
	p.leave(ctx, p.lease.HandOver)
	stopped(context.Cause(ctx))
	p.finish(ctx)

	if n := p.unrecorded.Load(); n > 0 {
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
			p.trouble.report("claim due messages", err)
			p.renewAt = time.Time{}
			wait.Sleep(ctx, redisRetryEvery)
		case sleep > 0:
			timer.Reset(sleep)
			select {
			case <-timer.C:
			case <-p.inbox.wake:
			case <-ctx.Done():
			}
		}
	}
}

// step serves the topic whose turn it is, and returns how long there is nothing to do.
func (p *poller) step(ctx context.Context) (time.Duration, error) {
	now := p.store.Now()
	news := p.inbox.drain(func(topic string, next redisstore.Next) { p.learn(topic, next, now) })
	if news.recovered {
		for topic := range p.agenda.entries {
			p.learn(topic, redisstore.Next{}, now)
		}
	}
	p.missedHints = p.missedHints || news.missed
	if news.missed || !time.Now().Before(p.renewAt) {
		if err := p.renew(ctx); err != nil {
			return 0, err
		}
		now = p.store.Now()
	}
	// Once a round, so that topics without room don't cost a look after every claim.
	if p.agenda.line.Len() == 0 || !time.Now().Before(p.unblockAt) {
		p.unblock(now)
	}
	if e := p.agenda.pop(now); e != nil {
		return 0, p.serve(ctx, e, now)
	}

	sleep := time.Until(p.renewAt)
	if at := p.agenda.wakeAt(); !at.IsZero() {
		sleep = min(sleep, at.Sub(now))
	}
	isBlocked := len(p.agenda.blocked) > 0
	if isBlocked {
		sleep = min(sleep, time.Until(p.unblockAt))
	}
	if p.inbox.wakeForRoom(isBlocked) {
		return 0, nil
	}
	return sleep, nil
}

// unblock lets the topics that found no room look again, if some has come free.
// A sender's capacity can also grow without a word, so they do now and then anyway.
func (p *poller) unblock(now time.Time) {
	if p.inbox.roomFreed.Swap(false) || !time.Now().Before(p.unblockAt) {
		p.agenda.unblock(now)
		p.unblockAt = time.Now().Add(unblockEvery)
	}
}

// learn takes news of a topic, after which its health is asked afresh.
func (p *poller) learn(topic string, next redisstore.Next, now time.Time) {
	e := p.agenda.entries[topic]
	if e == nil && next.Untried.IsZero() && next.Retry.IsZero() {
		return
	}
	if e == nil {
		e = &entry{account: account{topic, p.destinationOf(topic)}, claimBytes: minClaimBytes}
		p.agenda.entries[topic] = e
	}
	e.next, e.notBefore = sooner(e.next, next), time.Time{}
	if p.agenda.blocked[e] {
		p.inbox.roomFreed.Store(true) // It may have been blocked only for its retries.
	}
	p.agenda.place(e, now)
}

// review takes the time of each topic in the shard's index, which doesn't say what kind of message it is for.
// A topic that is known to have something by then is left as it is: else every renewal would cost each failing
// topic a claim. But that can hide a message whose hint was lost, so it is done for a while only.
func (p *poller) review(index map[string]time.Time) {
	now := p.store.Now()
	for topic, at := range index {
		e := p.agenda.entries[topic]
		if e == nil || p.missedHints || at.Before(earlier(e.next.Untried, e.next.Retry)) || time.Since(e.lastClaim) > trustClaimFor {
			p.learn(topic, redisstore.Next{Untried: at, Retry: at}, now)
		}
	}
	p.missedHints = false
}

// renew keeps the lease, and does what the shard needs besides claims.
func (p *poller) renew(ctx context.Context) error {
	steady, cancel := uninterrupted(ctx)
	defer cancel()
	asked := time.Now()
	outlook, err := p.lease.Renew(steady, horizon)
	if err == nil && outlook.NeedsRecover {
		var count int
		if count, err = p.lease.Recover(steady); count > 0 {
			p.log.Warn("took back unfinished messages, which may arrive twice", "shard", p.shard, "messages", count)
		}
		if err == nil {
			outlook, err = p.lease.Renew(steady, horizon)
		}
	}
	if err != nil {
		return err
	}
	p.renewAt, p.leaseEnds = asked.Add(renewEvery), asked.Add(leaseLength)
	p.review(outlook.Topics)
	if outlook.NeedsTidy && p.tidying.CompareAndSwap(false, true) {
		p.work.Go(func() {
			defer p.tidying.Store(false)
			if err := p.store.Tidy(ctx, p.shard); err != nil && ctx.Err() == nil {
				p.trouble.report("tidy a shard", err)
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

// leave takes a step in giving up the lease. If it fails, the lease runs out by itself.
func (p *poller) leave(ctx context.Context, step func(context.Context) error) {
	steady, cancel := uninterrupted(ctx)
	defer cancel()
	if err := step(steady); err != nil {
		p.trouble.report("give up a shard", err)
	}
}

// uninterrupted returns the context for one call to Redis, which a shutdown
// lets finish. Cut short, it could leave a lease or a claim that nobody knows of.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), leaseLength)
}
