package cron

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// pollEvery stands behind the wake-up hints, and is under the grace.
	pollEvery = 2 * time.Second
	// retryEvery paces calls to a Redis that is failing.
	retryEvery = 250 * time.Millisecond
	// roundTimeout bounds a round, which a shutdown lets finish.
	roundTimeout = 6 * time.Second
	logEvery     = 5 * time.Second
)

// Run makes ticks until ctx ends, and waits out any failure of Redis. It returns nil.
//
// Every running table serves every shard, and whichever asks first makes a
// tick. So a node that dies delays the ticks that it had just taken, by a second, and no others.
func (t *Table) Run(ctx context.Context) error {
	r := &runner{Table: t, trouble: rate.Sometimes{Interval: logEvery}, misses: rate.Sometimes{Interval: logEvery}}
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
	trouble, misses rate.Sometimes
}

func (r *runner) serve(ctx context.Context, shard int, wake <-chan struct{}) {
	for ctx.Err() == nil {
		sleep, err := r.round(ctx, shard)
		if err != nil {
			r.trouble.Do(func() { r.log.Warn("a schedule's tick is held up, and will be tried again", "error", err) })
		}
		wait.SleepUnless(ctx, sleep, wake)
	}
}

// round makes one tick of each schedule that it gets, and returns how long there is nothing to do.
func (r *runner) round(ctx context.Context, shard int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), roundTimeout)
	defer cancel()
	due, err := r.store.TakeSchedules(ctx, shard, grace)
	if due.Now.IsZero() {
		return retryEvery, err
	}
	steps := make([]redisstore.Step, 0, len(due.Schedules))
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
		// Both are by the shard's own clock.
		return min(due.AskAt.Sub(due.Now), pollEvery), err
	}
	if tickErr := r.store.Tick(ctx, steps); tickErr != nil {
		return retryEvery, errors.Join(err, tickErr)
	}
	return 0, err
}
