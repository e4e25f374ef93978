//go:build integration

package integration_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/storetest"
	"github.com/delayd/delayd/message"
)

// BenchmarkCompression submits and drains order events of each size, and then
// random bytes of the same sizes, which are stored as they are.
func BenchmarkCompression(b *testing.B) {
	for _, size := range []int{300, 1 << 10, 3 << 10, 4 << 10, 64 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size, "/json"), func(b *testing.B) { measureBodies(b, size, storetest.OrderJSON) })
		b.Run(fmt.Sprint(size, "/random"), func(b *testing.B) {
			measureBodies(b, size, func(random *rand.Rand, size int) []byte {
				return randomBytes(random, len(storetest.OrderJSON(random, size)))
			})
		})
	}
}

func measureBodies(b *testing.B, size int, newBody func(*rand.Rand, int) []byte) {
	const totalBytes, batchBytes, distinctBytes = 200 << 20, 4 << 20, 8 << 20
	r, random := newRig(b), rand.New(rand.NewPCG(7, 8))
	bodies := make([][]byte, distinctBytes/size)
	for i := range bodies {
		bodies[i] = newBody(random, size)
	}
	count, bodyBytes := min(burstSize, totalBytes/size), 0
	messages := numbered(benchTopic, count, func(i int, m *message.Message) {
		m.ID, m.Body = message.NewID(), bodies[i%len(bodies)]
		bodyBytes += len(m.Body)
	})
	b.ReportMetric(float64(bodyBytes/count), "body-bytes")

	empty, start := r.usedMemory(), time.Now()
	for batch := range slices.Chunk(messages, min(message.MaxBatchMessages, batchBytes/size)) {
		for _, result := range r.Submit(b.Context(), batch...) {
			require.NoError(b, result.Err)
		}
	}
	b.ReportMetric(float64(count)/time.Since(start).Seconds(), "submits/s")
	b.ReportMetric((r.usedMemory()-empty)/float64(count), "redis-bytes/message")

	start = time.Now()
	m := r.deliver(nowhere{}, count, func() {})
	b.ReportMetric(float64(count)/m.finished.Sub(start).Seconds(), "drained/s")
}
