//go:build integration

package bench_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/store"
)

var delayd = system{
	named: named{"delayd", "The defaults. The store and the scheduler run in the benchmark's process."},
	open:  func(tb testing.TB, b backend) redisQueue { return openDelayd(tb, b.url) },
}

// embedded is delayd as a library.
type embedded struct {
	tb    testing.TB
	store *store.Store
}

func openDelayd(tb testing.TB, url string) embedded {
	client, err := store.Connect(url)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, client.Close()) })
	st, err := store.Open(tb.Context(), client, store.Options{Durability: store.Durability{Memory: true}})
	require.NoError(tb, err)
	return embedded{tb, st}
}

func (d embedded) submit(ctx context.Context, w workload, from, to int) error {
	batch := make([]message.Message, 0, to-from)
	for i := from; i < to; i++ {
		batch = append(batch, message.Message{
			ID: w.id(i), Topic: w.topicOf(i), OrderKey: w.orderKey(i), Body: w.payload(i), Due: message.At(w.due(i)),
		})
	}
	results := d.store.Submit(ctx, batch...)
	for i := range results {
		if err := results[i].Err; err != nil {
			return err
		}
	}
	return nil
}

func (d embedded) submitEach(w workload) time.Duration {
	ctx := d.tb.Context()
	return w.eachAlone(d.tb, func(i int) error { return d.submit(ctx, w, i, i+1) })
}

func (d embedded) submitBatches(w workload) time.Duration {
	return w.inBatches(d.tb, func(_, from, to int) error { return d.submit(d.tb.Context(), w, from, to) })
}

// cancelEach names a message by its id alone, unless it has an order key.
func (d embedded) cancelEach(w workload) time.Duration {
	ctx := d.tb.Context()
	return w.eachAlone(d.tb, func(i int) error {
		_, err := d.store.Cancel(ctx, message.Ref{ID: w.id(i), OrderKey: w.orderKey(i), AnyKey: w.orderKeys == 0}, message.CancelOptions{})
		return err
	})
}

func (d embedded) waiting() int {
	stats, err := d.store.Stats(d.tb.Context())
	require.NoError(d.tb, err)
	require.Zero(d.tb, stats.Dead, "dead letters")
	return stats.Scheduled + stats.Delivering
}

func (d embedded) deliver(to *inbox) { d.sendTo(inboxSender{to}) }

// sendTo runs a scheduler until the test ends.
func (d embedded) sendTo(destination scheduler.Sender) {
	s, err := scheduler.New(d.store, destination, scheduler.Options{})
	require.NoError(d.tb, err)
	var group errgroup.Group
	group.Go(func() error { return s.Run(d.tb.Context()) })
	d.tb.Cleanup(func() { assert.NoError(d.tb, group.Wait()) })
}

// inboxSender is a destination that takes every message at once.
type inboxSender struct{ *inbox }

func (inboxSender) Capacity(string) int { return math.MaxInt }

func (s inboxSender) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	all := make([]int, len(batch))
	now := time.Now()
	for i := range batch {
		all[i] = i
		s.receive(batch[i].ID, len(batch[i].Body), now)
	}
	report(message.Outcome{Verdict: message.Accepted}, all...)
}
