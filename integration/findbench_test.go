//go:build integration

package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

// docs/contributing/benchmarks.md has the figures. These go through a node and the Go client, as the command line does.

// fillWithOrders gives each message its order's number in one place: the id, the order key or its keys.
func (r *rig) fillWithOrders(count int) *node {
	r.fill(count, func(i int, m *message.Message) {
		m.Due, m.Tag = message.After(time.Hour), []string{"v41", "v42"}[i%2]
		switch number := fmt.Sprintf("order-%07d", i); i % 3 {
		case 0:
			m.ID = "close-" + number
		case 1:
			m.OrderKey = number
		case 2:
			m.Keys = []string{number}
		}
	})
	return startNode(r.b, "--redis", r.url, "--webhook", "http://127.0.0.1:1")
}

// timed reports how long some work takes, and the longest that it holds Redis.
func (r *rig) timed(name string, work func(b *testing.B)) {
	r.b.Run(name, func(b *testing.B) {
		require.NoError(b, r.client.SlowLogReset(b.Context()).Err())
		start := time.Now()
		work(b)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(time.Since(start).Seconds(), "s")
		(&rig{b: b, client: r.client}).reportLongestCommand()
	})
}

func BenchmarkFindOneOrder(b *testing.B) {
	r := newRig(b)
	n := r.fillWithOrders(1_000_000)
	for _, c := range []struct {
		name  string
		query message.Query
	}{
		{"search", message.Query{Search: "0994712"}},
		{"key", message.Query{Key: "order-0994712"}},
		{"id prefix", message.Query{IDPrefix: "close-order-0994713"}},
		{"order key", message.Query{OrderKey: new("order-0994711")}},
	} {
		r.timed(c.name, func(b *testing.B) {
			found := 0
			for _, err := range n.All(b.Context(), c.query) {
				require.NoError(b, err)
				found++
			}
			require.Equal(b, 1, found)
		})
	}
}

// BenchmarkUndoADeploy has no parts, since -count would repeat them on messages that are gone.
func BenchmarkUndoADeploy(b *testing.B) {
	const bad = 200_000
	r := newRig(b)
	n := r.fillWithOrders(2 * bad)
	walk := func(unit string, options message.BulkOptions, want int) {
		start, matched := time.Now(), 0
		for query := (message.Query{Topic: benchTopic, Tag: "v42"}); ; {
			page, err := n.CancelMatching(b.Context(), query, options)
			require.NoError(b, err)
			if matched, query.Cursor = matched+page.Matched, page.NextCursor; query.Cursor == "" {
				break
			}
		}
		require.Equal(b, want, matched)
		b.ReportMetric(time.Since(start).Seconds(), unit)
	}
	require.NoError(b, r.client.SlowLogReset(b.Context()).Err())
	walk("count-s", message.BulkOptions{DryRun: true}, bad)
	walk("cancel-s", message.BulkOptions{}, bad)
	walk("second-walk-s", message.BulkOptions{}, 0)
	b.ReportMetric(0, "ns/op")
	r.reportLongestCommand()
	require.Equal(b, message.Counts{Scheduled: bad}, n.counts())
}
