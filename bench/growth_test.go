//go:build integration

package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

// A scenario is a case that delayd is measured in.
type scenario struct {
	named
	shape
	// backlog is how many messages wait throughout, on the topic that is measured.
	backlog int
}

const (
	// scenarioBytes bounds the payloads of one workload, and scenarioRate those that fall due in a second.
	scenarioBytes = 256 << 20
	scenarioRate  = 16 << 20
	scenarioSpan  = 3 * time.Second
)

// share returns so many of the scenario's messages, or fewer if they are large.
func (s scenario) share(count int) workload {
	return s.messages(scaled(min(count, scenarioBytes/s.payloadBytes*count/burstSize)))
}

// measureEmbedded is a shorter form of the drain, the lateness and the calls that the peers are measured by.
func (s scenario) measureEmbedded(tr *trial, redis backend) {
	tr.step("embedded", func() {
		q, to := openDelayd(tr.T, redis.url), new(inbox)
		measureCalls(tr, q, s.share(burstSize/5))
		q.deliver(to)
		measureDrain(tr, q, s.share(burstSize), to)
		spacing := time.Duration(max(1000*s.payloadBytes/scenarioRate, 1)) * time.Millisecond
		measureLateness(tr, q, q.submitBatches, s.steady(int(scenarioSpan/spacing), spacing), to)
	})
}

func (s scenario) measure(tr *trial, redis backend, b *broker) {
	s.measureEmbedded(tr, redis)
	tr.step("node", func() { measureNode(tr, redis.url, b, node.submitBatches, s.share(burstSize/2), redis) })
	redis.recordLongestCommand(tr)
}

// fill starts a server for each scenario, and gives it the backlog that all rounds will share.
func fill(t *testing.T, scenarios []scenario, start func(testing.TB) backend) map[string]backend {
	filled := map[string]backend{}
	for _, s := range scenarios {
		filled[s.name] = start(t)
		q, w := openDelayd(t, filled[s.name].url), s.messages(scaled(s.backlog))
		fmt.Printf("%s: filled in %.0f s\n", s.name, q.submitBatches(w).Seconds())
		require.Equal(t, w.count, q.waiting(), "messages waiting")
	}
	return filled
}

func defaultRedis(tb testing.TB) backend { return startRedis(tb) }

func waiting(name string, backlog int) scenario { return scenario{named{name: name}, plain, backlog} }

// TestGrowth repeats the measures behind backlogs, which are all in memory at once so that they can take turns.
func TestGrowth(t *testing.T) {
	scenarios := chosen(t, waiting("200k", 200_000), waiting("2m", 2_000_000), waiting("10m", 10_000_000))
	const bytesEach, besides = 600, 3 << 30
	needed := float64(besides)
	for _, s := range scenarios {
		needed += float64(scaled(s.backlog) * bytesEach)
	}
	require.GreaterOrEqual(t, memoryBytes(t, "MemAvailable"), needed, "too little free memory: leave a backlog out, as with -systems 200k,2m")

	filled, b := fill(t, scenarios, defaultRedis), startBroker(t, servers.V5, noTimer)
	interleave(t, scenarios, func(tr *trial, s scenario) { s.measure(tr, filled[s.name], b) })
}

// TestShapes repeats the measures with other kinds of messages.
func TestShapes(t *testing.T) {
	like := func(name string, change func(*shape)) scenario {
		s := waiting(name, 0)
		change(&s.shape)
		return s
	}
	scenarios := chosen(t,
		waiting("plain", 0),
		like("1000-keys", func(s *shape) { s.orderKeys = 1000 }),
		like("key-each", func(s *shape) { s.orderKeys = 1 << 30 }),
		like("1000-topics", func(s *shape) { s.topics = 1000 }),
		like("2kib-json", func(s *shape) { s.payloadBytes, s.source = 2<<10, orders }),
		like("64kib", func(s *shape) { s.payloadBytes = 64 << 10 }),
		like("1mib", func(s *shape) { s.payloadBytes = 1 << 20 }),
	)
	b := startBroker(t, servers.V5, noTimer)
	interleave(t, scenarios, func(tr *trial, s scenario) {
		s.measure(tr, startRedis(tr), b)
		measureBatches(tr, delayd, s.share(burstSize/2))
	})
}

// TestIdle samples the processor time of a node and its Redis while nothing is due.
func TestIdle(t *testing.T) {
	spread := waiting("1000-topics", 200_000)
	spread.topics = 1000
	scenarios := chosen(t, waiting("plain", 200_000), spread)
	filled := fill(t, scenarios, defaultRedis)
	interleave(t, scenarios, func(tr *trial, s scenario) {
		// A node does its rounds every 2 s.
		const settling, sample = time.Second, 6 * time.Second
		redis := filled[s.name]
		n := startNode(tr.T, redis.url, webhook(tr, new(inbox)))
		time.Sleep(settling)
		used := watchCPU(tr, n.Process, redis.Process)
		time.Sleep(sample)
		lap := used()
		tr.record(results.NodeIdleCPU, 100*lap[0]/sample.Seconds())
		tr.record(results.RedisIdleCPU, 100*lap[1]/sample.Seconds())
		require.Equal(tr, scaled(s.backlog), n.waiting(), "messages waiting")
		redis.recordLongestCommand(tr)
	})
}

// TestKvrocks measures delayd with a backlog on disk.
func TestKvrocks(t *testing.T) {
	s := waiting("kvrocks", 10_000_000)
	s.settings = fmt.Sprintf("delayd's defaults, and Kvrocks with `%s`.", strings.Join(servers.KvrocksSettings(), " "))
	scenarios := chosen(t, s)
	filled := fill(t, scenarios, func(tb testing.TB) backend {
		k := servers.Kvrocks(tb)
		return backend{Process: k.Process, url: k.URL}
	})
	interleave(t, scenarios, func(tr *trial, s scenario) {
		s.measureEmbedded(tr, filled[s.name])
		tr.record(results.ServerMemory, filled[s.name].PeakMiB(tr))
	})
}
