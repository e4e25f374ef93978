//go:build integration

package integration_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

const (
	quietTopic = "quiet"
	floodSize  = 1_000_000
)

// neighbours counts the flood's deliveries, and notes how late the quiet topic's are.
type neighbours struct {
	scheduler.Sender
	flooded atomic.Int64

	mu       sync.Mutex
	lateness []time.Duration
}

func (n *neighbours) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	n.Sender.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		now := time.Now()
		report(outcome, indexes...)
		switch {
		case outcome.Verdict != message.Accepted:
		case batch[0].Topic != quietTopic:
			n.flooded.Add(int64(len(indexes)))
		default:
			n.mu.Lock()
			defer n.mu.Unlock()
			for _, i := range indexes {
				n.lateness = append(n.lateness, now.Sub(batch[i].DueAt))
			}
		}
	})
}

// hangingWebhook takes the quiet topic's messages, and answers no other.
func hangingWebhook(b *testing.B) scheduler.Sender {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Header.Get("Delayd-Topic") != quietTopic {
			<-r.Context().Done()
		}
	}))
	b.Cleanup(server.Close)
	destination, err := webhook.New(webhook.Options{URL: server.URL, Timeout: 3 * time.Second})
	require.NoError(b, err)
	b.Cleanup(func() { destination.Close() })
	return destination
}

// BenchmarkNeighbours lets a million messages of one topic fall due at once. Until they have
// drained, or for 10 s if they can't, another topic gets a message every 5 ms, each due 50 ms later.
func BenchmarkNeighbours(b *testing.B) {
	measure := func(b *testing.B, sender scheduler.Sender, drains bool) {
		r, n := newRig(b), &neighbours{Sender: sender}
		_, err := r.Pause(b.Context(), benchTopic)
		require.NoError(b, err)
		for range floodSize / burstSize {
			r.fill(burstSize, func(int, *message.Message) {})
		}
		s, err := scheduler.New(r.View, n, scheduler.Options{})
		require.NoError(b, err)
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		var group errgroup.Group
		group.Go(func() error { return s.Run(ctx) })
		_, err = r.Resume(ctx, benchTopic)
		require.NoError(b, err)

		start, sent := time.Now(), 0
		for range time.Tick(5 * time.Millisecond) {
			if n.flooded.Load() >= floodSize || !drains && time.Since(start) > 10*time.Second {
				break
			}
			require.Less(b, time.Since(start), patience)
			sent++
			group.Go(func() error {
				return r.Submit(ctx, message.Message{Topic: quietTopic, Body: r.body, Due: message.After(50 * time.Millisecond)})[0].Err
			})
		}
		b.ReportMetric(float64(n.flooded.Load())/time.Since(start).Seconds(), "flood/s")
		waitFor(b, "the quiet topic to drain", func() bool {
			n.mu.Lock()
			defer n.mu.Unlock()
			return len(n.lateness) == sent
		})
		stop()
		require.NoError(b, group.Wait())
		slices.Sort(n.lateness)
		b.ReportMetric(n.lateness[sent/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(n.lateness[sent*99/100].Seconds()*1000, "p99-ms")
	}
	b.Run("plain", func(b *testing.B) { measure(b, nowhere{}, true) })
	b.Run("into RocketMQ", func(b *testing.B) { measure(b, realBroker(b, quietTopic), true) })
	b.Run("a webhook that hangs", func(b *testing.B) { measure(b, hangingWebhook(b), false) })
}
