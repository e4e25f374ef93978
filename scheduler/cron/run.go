package cron

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// pollEvery is how late a tick can be if its pub/sub hint is lost. It is under grace,
	// so that such a tick doesn't count as missed.
	pollEvery = 2 * time.Second
	// retryEvery is the wait after a failed call to Redis.
	retryEvery = 250 * time.Millisecond
	// roundTimeout bounds one round, since a shutdown waits for the round under way.
	roundTimeout = 6 * time.Second
	logEvery     = 5 * time.Second
)

// Run makes ticks until ctx ends, and waits out any failure of Redis. It returns nil.
//
// Every running table serves every shard, and whichever asks first makes a
// tick. So a node that dies delays only the ticks that it had just taken, and by a second.
func (t *Table) Run(ctx context.Context) error {
	r := &runner{Table: t, failures: rate.Sometimes{Interval: logEvery}, misses: rate.Sometimes{Interval: logEvery}}
	wakes := make([]chan struct{}, t.store.Shards())
	var shards sync.WaitGroup
	for shard := range wakes {
		wakes[shard] = make(chan struct{}, 1)
		shards.Go(func() { r.serve(ctx, shard, wakes[shard]) })
	}
	t.store.WatchSchedules(ctx, func(shard int) { wait.Wake(wakes[shard]) })
	shards.Wait()
	return nil
}

type runner struct {
	*Table
	failures, misses rate.Sometimes
}

func (r *runner) serve(ctx context.Context, shard int, wake <-chan struct{}) {
	for ctx.Err() == nil {
		sleep, err := r.round(ctx, shard)
		if err != nil {
			r.failures.Do(func() { r.log.Warn("a schedule's tick is held up, and will be tried again", "error", err) })
		}
		wait.SleepUnless(ctx, sleep, wake)
	}
}

// round takes the shard's due schedules and makes one tick of each. It returns how long to sleep.
func (r *runner) round(ctx context.Context, shard int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), roundTimeout)
	defer cancel()
	due, err := r.store.TakeSchedules(ctx, shard, grace)
	if due.Now.IsZero() {
		return retryEvery, err
	}
	steps := make([]schedules.Step, 0, len(due.Schedules))
	for _, sc := range due.Schedules {
		step, stepErr := stepOf(sc, due.ResumedAt, due.Now)
		if stepErr != nil {
			err = errors.Join(err, fmt.Errorf("schedule %q: %w", sc.Name, stepErr))
			continue
		}
		if !step.ReviewedTo.Equal(sc.ReviewedTo) && !step.Tick.Equal(sc.Next) {
			r.misses.Do(func() {
				r.log.Warn("a schedule has missed ticks", "name", sc.Name, "since", sc.Next, "missed", sc.Missed)
			})
		}
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		// Both times are by the clock of the shard's Redis.
		return min(due.AskAt.Sub(due.Now), pollEvery), err
	}
	if tickErr := r.store.Tick(ctx, steps); tickErr != nil {
		return retryEvery, errors.Join(err, tickErr)
	}
	return 0, err
}
