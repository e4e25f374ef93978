//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// docs/contributing/benchmarks.md has the method and the figures. Each benchmark is one
// round on a fresh Redis, so run them with -benchtime 1x, and -count for more rounds.

const (
	benchTopic = "bench"
	burstSize  = 100_000
)

// rig is a store on real Redis.
type rig struct {
	redisstore.View
	b      *testing.B
	url    string
	client redis.UniversalClient
	body   []byte
}

func newRig(b *testing.B) *rig {
	r := &rig{b: b, body: randomBytes(rand.New(rand.NewPCG(5, 6)), 256)}
	r.url = servers.Redis(b, "--slowlog-log-slower-than", "2000", "--slowlog-max-len", "10000").URL
	r.client = connect(b, r.url)
	var err error
	r.View, err = whole.Open(b.Context(), r.client, redisstore.Options{})
	require.NoError(b, err)
	b.ReportMetric(0, "ns/op") // Hides the time of the whole round, set-up and all.
	return r
}

// fill submits messages in batches.
func (r *rig) fill(count int, each func(i int, m *message.Message)) {
	messages := numbered(benchTopic, count, func(i int, m *message.Message) {
		m.ID, m.Body = message.NewID(), r.body
		each(i, m)
	})
	for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
		for _, result := range r.Submit(r.b.Context(), batch...) {
			if result.Err != nil {
				r.b.Fatal(result.Err)
			}
		}
	}
}

// deliver runs a scheduler until the sender has had so many messages, and each is acked.
func (r *rig) deliver(sender scheduler.Sender, count int, meanwhile func()) *meter {
	ctx, cancel := context.WithTimeout(r.b.Context(), patience)
	defer cancel()
	m := &meter{Sender: sender, want: count, done: cancel, lateness: map[string]time.Duration{}}
	s, err := scheduler.New(r.View, m, scheduler.Options{})
	require.NoError(r.b, err)
	var group errgroup.Group
	group.Go(func() error { return s.Run(ctx) })
	meanwhile()
	require.NoError(r.b, group.Wait())
	m.finished = time.Now()

	stats, err := r.Stats(r.b.Context())
	require.NoError(r.b, err)
	require.Zero(r.b, stats.Counts)
	require.Equal(r.b, []int{count, count}, []int{len(m.lateness), m.accepted}, "distinct messages, and deliveries")
	return m
}

// reportLongestCommand reports zero if none took 2 ms.
func (r *rig) reportLongestCommand() {
	entries, err := r.client.SlowLogGet(r.b.Context(), -1).Result()
	require.NoError(r.b, err)
	var longest time.Duration
	for _, entry := range entries {
		longest = max(longest, entry.Duration)
	}
	r.b.ReportMetric(longest.Seconds()*1000, "longest-command-ms")
}

func (r *rig) usedMemory() float64 {
	used, err := strconv.ParseFloat(r.client.InfoMap(r.b.Context(), "memory").Item("Memory", "used_memory"), 64)
	require.NoError(r.b, err)
	return used
}

// reportIdle starts a node, and gives its share of a core and Redis's over 10 s.
func (r *rig) reportIdle() {
	node := servers.StartNode(r.b, "--redis", r.url, "--webhook", "http://127.0.0.1:1")
	redisSeconds := func() (total float64) {
		info := r.client.InfoMap(r.b.Context(), "cpu")
		for _, name := range []string{"used_cpu_sys", "used_cpu_user"} {
			seconds, err := strconv.ParseFloat(info.Item("CPU", name), 64)
			require.NoError(r.b, err)
			total += seconds
		}
		return total
	}
	<-time.After(35 * time.Second) // Redis is still expiring the replies that it keeps for 30 s.
	redisBefore, nodeBefore := redisSeconds(), node.CPU(r.b)
	<-time.After(10 * time.Second)
	r.b.ReportMetric((redisSeconds()-redisBefore)*10, "redis-core-%")
	r.b.ReportMetric((node.CPU(r.b)-nodeBefore).Seconds()*10, "node-core-%")
}

// meter notes how late each message is when its sender has taken it.
type meter struct {
	scheduler.Sender
	want int
	done func()

	mu       sync.Mutex
	lateness map[string]time.Duration
	accepted int
	finished time.Time
}

func (m *meter) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	m.Sender.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		now := time.Now()
		report(outcome, indexes...)
		if outcome.Verdict != message.Accepted {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, i := range indexes {
			m.lateness[batch[i].ID] = now.Sub(batch[i].DueAt)
		}
		if m.accepted += len(indexes); m.accepted >= m.want {
			m.done()
		}
	})
}

func (m *meter) reportLateness(b *testing.B) {
	sorted := slices.Sorted(maps.Values(m.lateness))
	require.GreaterOrEqual(b, sorted[0], time.Duration(0), "one was early")
	for _, percentile := range []int{50, 99} {
		b.ReportMetric(sorted[len(sorted)*percentile/100].Seconds()*1000, fmt.Sprintf("p%d-ms", percentile))
	}
}

// nowhere is a destination that does nothing.
type nowhere struct{}

func (nowhere) Capacity(string) int { return math.MaxInt }

func (nowhere) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	all := make([]int, len(batch))
	for i := range all {
		all[i] = i
	}
	report(message.Outcome{Verdict: message.Accepted}, all...)
}

func realBroker(b *testing.B, moreTopics ...string) scheduler.Sender {
	broker := servers.RocketMQ(b, servers.V5)
	for _, topic := range append(moreTopics, benchTopic) {
		broker.CreateTopic(b, topic, queueCount)
	}
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: []string{broker.NameServer}})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, cluster.Close()) })
	destination, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}})
	require.NoError(b, err)
	return destination
}

// BenchmarkOneShard takes 20,000 messages on one shard through a claim, a
// takeover, a redrive and a purge, for the longest time that Redis is held.
func BenchmarkOneShard(b *testing.B) {
	const count = 20_000
	r, ctx := newRig(b), b.Context()
	var err error
	r.View, err = whole.Open(ctx, r.client, redisstore.Options{Namespace: "one", Shards: 1})
	require.NoError(b, err)
	r.fill(count, func(int, *message.Message) {})

	claimAll := func(settle bool) {
		lease, err := r.NewNode().Acquire(ctx, 0, time.Hour)
		require.NoError(b, err)
		_, err = lease.Recover(ctx)
		require.NoError(b, err)
		for claimed := 0; claimed < count; {
			batch, _, err := lease.Claim(ctx, redisstore.ClaimRequest{Topic: benchTopic, MaxMessages: redisstore.MaxClaimMessages, MaxBytes: 2 << 20})
			require.NoError(b, err)
			claimed += len(batch.Messages)
			burials := make([]redisstore.Settlement, len(batch.Messages))
			for i := range burials {
				burials[i] = redisstore.Settlement{Index: i, Action: redisstore.Bury, Reason: message.ReasonRefused}
			}
			if settle {
				_, err = batch.Settle(ctx, burials...)
				require.NoError(b, err)
			}
		}
		require.NoError(b, lease.Release(ctx))
	}
	claimAll(false)
	for _, remove := range []func(context.Context, string, ...message.Reason) (int, error){r.Redrive, r.Purge} {
		claimAll(true)
		removed, err := remove(ctx, benchTopic)
		require.NoError(b, err)
		require.Equal(b, count, removed)
	}
	r.reportLongestCommand()
}
