//go:build integration

package redismodes_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// BenchmarkDurability submits single messages to the store. Every case has the
// same Redis 8, so that only the waiting, appendfsync and the replica differ.
func BenchmarkDurability(b *testing.B) {
	for _, c := range []struct {
		level
		appendfsync string
		replicas    int
	}{
		{memory, "everysec", 0}, {auto, "everysec", 0}, {memory, "always", 0}, {auto, "always", 0}, {fsync, "always", 0},
		{oneReplica, "everysec", 1}, {auto, "everysec", 1}, {auto, "always", 1}, {fsyncOnReplica, "always", 1},
	} {
		for _, callers := range []int{1, 64} {
			b.Run(fmt.Sprintf("level=%s/appendfsync=%s/replicas=%d/callers=%d", c.flag, c.appendfsync, c.replicas, callers), func(b *testing.B) {
				d := standalone.start(b, syncing(servers.Redis8, c.appendfsync), c.replicas)
				measureSubmits(b, openStore(b, d.url, "bench", c.level), callers)
			})
		}
	}
}

func measureSubmits(b *testing.B, st redisstore.View, callers int) {
	b.Helper()
	m := message.Message{Topic: topic, Body: make([]byte, 256), Due: message.After(time.Hour)}
	assert.NoError(b, st.Submit(b.Context(), m)[0].Err) // This loads the script.
	// Enough for every caller to make several calls, even where one takes a second.
	took := make([]time.Duration, max(b.N, 4*callers))
	var next atomic.Int64
	var running sync.WaitGroup
	b.ResetTimer()
	for range callers {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(took)); i = next.Add(1) - 1 {
				began := time.Now()
				assert.NoError(b, st.Submit(b.Context(), m)[0].Err)
				took[i] = time.Since(began)
			}
		})
	}
	running.Wait()
	b.StopTimer()

	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(float64(len(took))/b.Elapsed().Seconds(), "submits/s")
}
