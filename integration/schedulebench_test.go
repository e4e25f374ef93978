//go:build integration

package integration_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

// putSchedules has 64 callers put schedules that run once, at the times that start gives.
func (r *rig) putSchedules(count int, start func(i int) time.Time) {
	table := cron.New(r.View, cron.Options{})
	var callers errgroup.Group
	callers.SetLimit(64)
	for i := range count {
		callers.Go(func() error {
			_, _, err := table.Put(r.b.Context(), message.Schedule{
				Name: "schedule-" + strconv.Itoa(i), Cron: "@every 1d", StartAt: start(i),
				Message: message.Message{Topic: benchTopic, Body: r.body},
			})
			return err
		})
	}
	require.NoError(r.b, callers.Wait())
}

// tick runs a table until so many of its ticks have been delivered.
func (r *rig) tick(count int) *meter {
	ctx, stop := context.WithCancel(r.b.Context())
	var ticking errgroup.Group
	ticking.Go(func() error { return cron.New(r.View, cron.Options{}).Run(ctx) })
	m := r.deliver(nowhere{}, count, func() {})
	stop()
	require.NoError(r.b, ticking.Wait())
	return m
}

// BenchmarkSchedules measures an idle node, lateness and a burst, with a schedule for each message.
func BenchmarkSchedules(b *testing.B) {
	for _, count := range []int{0, burstSize} {
		b.Run(strconv.Itoa(count)+" idle", func(b *testing.B) {
			r := newRig(b)
			empty, start := r.usedMemory(), time.Now()
			r.putSchedules(count, func(int) time.Time { return start.Add(time.Hour) })
			if count > 0 {
				b.ReportMetric(float64(count)/time.Since(start).Seconds(), "puts/s")
				b.ReportMetric((r.usedMemory()-empty)/float64(count), "redis-bytes/schedule")
			}
			r.reportIdle()
		})
	}
	b.Run("lateness", func(b *testing.B) {
		const count = 10_000
		r, start := newRig(b), time.Now().Add(10*time.Second)
		r.putSchedules(count, func(i int) time.Time { return start.Add(time.Duration(i) * time.Millisecond) })
		require.Positive(b, time.Until(start), "the machine was too slow to put them in time")
		r.tick(count).reportLateness(b)
	})
	b.Run("burst", func(b *testing.B) {
		r, due := newRig(b), time.Now().Add(time.Minute).Truncate(time.Millisecond)
		r.putSchedules(burstSize, func(int) time.Time { return due })
		require.Greater(b, time.Until(due), 5*time.Second, "the machine was too slow to put them in time")
		b.ReportMetric(burstSize/r.tick(burstSize).finished.Sub(due).Seconds(), "messages/s")
		r.reportLongestCommand()
	})
}
