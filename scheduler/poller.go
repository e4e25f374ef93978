package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/internal/alarm"
)

const (
	// horizon is how far ahead a poller keeps topics in mind. Each renewal
	// brings in those that have come near, so distant ones cost nothing.
	horizon = 2*renewEvery + time.Second
	// settleGrace is how long a stopping node tries to record an outcome in a Redis that is away.
	settleGrace = 10 * time.Second
)

// poller claims one shard's due messages, for the life of one lease.
type poller struct {
	*Scheduler
	shard int
	lease *redisstore.Lease
	inbox *inbox

	agenda  map[string]*entry
	renewAt time.Time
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
	return &poller{Scheduler: s, shard: shard, lease: lease, inbox: s.inboxes[shard], agenda: map[string]*entry{}}
}

// run polls until ctx ends or the shard can't be kept. It then hands the shard
// over and says why, finishes what is in flight, and releases the lease.
func (p *poller) run(ctx context.Context, stopped func(cause error)) error {
	ctx, p.abort = context.WithCancelCause(ctx)
	defer p.abort(nil)
	p.poll(ctx)
	p.inbox.blocked.Store(false)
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

// step gives each topic that is ready one claim, so that they take turns. It
// returns how long there is nothing to do.
func (p *poller) step(ctx context.Context) (time.Duration, error) {
	if missed := p.inbox.drain(p.learn); missed || !time.Now().Before(p.renewAt) {
		if err := p.renew(ctx); err != nil {
			return 0, err
		}
	}
	// Set before looking, so that room that comes free meanwhile wakes us.
	p.inbox.blocked.Store(true)
	blocked, sleep := false, time.Until(p.renewAt)
	for topic, e := range p.agenda {
		now := p.store.Now()
		e.follow(p.health.outage(topic))
		at := e.readyAt()
		blocked = blocked || e.backsOff()
		switch {
		case p.mustPause(ctx):
			return 0, nil
		case at.IsZero() || at.Sub(now) > horizon:
			if !e.backsOff() {
				delete(p.agenda, topic)
			}
		case at.After(now):
			sleep = min(sleep, at.Sub(now))
		default:
			hadRoom, err := p.claim(ctx, topic, e, now)
			if err != nil {
				return 0, err
			}
			if blocked = blocked || !hadRoom; hadRoom {
				sleep = 0
			}
		}
	}
	p.inbox.blocked.Store(blocked)
	return sleep, nil
}

// mustPause reports whether a round of claims must give way to a shutdown or a renewal.
func (p *poller) mustPause(ctx context.Context) bool {
	return ctx.Err() != nil || !time.Now().Before(p.renewAt)
}

func (p *poller) learn(topic string, next redisstore.Next) {
	e := p.agenda[topic]
	if e == nil {
		e = &entry{}
		p.agenda[topic] = e
	}
	e.next = sooner(e.next, next)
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
	for topic, at := range outlook.Topics {
		p.learn(topic, redisstore.Next{Untried: at, Retry: at})
	}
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

// claim takes one batch of a topic and starts to send it, unless there is no room.
func (p *poller) claim(ctx context.Context, topic string, e *entry, now time.Time) (hadRoom bool, err error) {
	room := p.budget.room(topic)
	request := redisstore.ClaimRequest{
		Topic:       topic,
		MaxMessages: min(redisstore.MaxClaimMessages, room.messages, p.sender.Capacity(topic)),
		MaxBytes:    min(maxClaimBytes, room.bytes),
	}
	if request.MaxMessages <= 0 || request.MaxBytes <= 0 {
		return false, nil
	}
	endTurn := func() {}
	if e.backlogged {
		if endTurn, hadRoom = p.turns.take(topic); !hadRoom {
			return false, nil
		}
	}
	var probe probe
	if e.backsOff() {
		probe = e.nextProbe(now)
		request.MaxMessages = min(request.MaxMessages, probe.messages)
		if probe.freshOnly {
			request.Mix = &redisstore.Mix{Untried: request.MaxMessages}
		}
	}

	steady, cancel := uninterrupted(ctx)
	defer cancel()
	batch, next, err := p.lease.Claim(steady, request)
	if err != nil {
		endTurn()
		return true, err
	}
	size := loadOf(batch.Messages)
	if e.next, e.backlogged = next, size.fillsAClaim(); size.messages == 0 {
		endTurn()
		return true, nil
	}
	p.budget.take(topic, size)
	if e.backsOff() {
		probe.sent(now)
	}
	// A node that was frozen past its lease starts no send when it wakes.
	startBy := earlier(time.Now().Add(startWithin), p.leaseEnds)
	f := newFlight(p, topic, batch, now)
	if len(batch.Messages) == redisstore.MaxClaimMessages && slices.ContainsFunc(batch.Messages, hasOrderKey) {
		e.ahead = f
	}
	p.work.Go(func() {
		defer endTurn()
		f.run(ctx, startBy)
	})
	return true, nil
}

func hasOrderKey(d message.Delivery) bool { return d.OrderKey != "" }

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
