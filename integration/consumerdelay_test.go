//go:build integration

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// delayedGroup is a topic and a group of one test's own, and what its members have handled.
type delayedGroup struct {
	testing.TB
	cluster *servers.Cluster
	name    string // of both

	mu    sync.Mutex
	lines []handledLine
}

func newDelayedGroup(tb testing.TB, cluster *servers.Cluster) *delayedGroup {
	g := &delayedGroup{TB: tb, cluster: cluster, name: "delayed-" + message.NewID()}
	cluster.CreateTopic(tb, g.name, queueCount)
	return g
}

func (g *delayedGroup) fill(count int, properties ...string) {
	fill(g, g.cluster.Brokers[0], g.name, count, properties...)
}

func (g *delayedGroup) note(line handledLine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lines = append(g.lines, line)
}

// counts returns how many messages have been handled, and how many calls were repeats.
func (g *delayedGroup) counts() (distinct, repeats int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	seen := map[[2]int64]bool{}
	for _, line := range g.lines {
		seen[[2]int64{int64(line.Queue), line.Offset}] = true
	}
	return len(seen), len(g.lines) - len(seen)
}

// await returns the number of repeats, once so many messages have been handled, none of them early.
func (g *delayedGroup) await(count int, delay time.Duration) (repeats int) {
	g.Helper()
	waitFor(g, fmt.Sprint(count, " messages"), func() (enough bool) {
		g.mu.Lock()
		enough = len(g.lines) >= count
		if g.mu.Unlock(); !enough {
			return false
		}
		distinct, _ := g.counts()
		return distinct >= count
	})
	distinct, repeats := g.counts()
	require.Equal(g, count, distinct)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, line := range g.lines {
		require.GreaterOrEqual(g, line.CallMs-line.StoredAtMs, delay.Milliseconds(), "it was early")
	}
	return repeats
}

type handleFunc func(context.Context, *primitive.MessageExt) consumer.ConsumeResult

// member subscribes in this process. Its handler notes each message, and then does as handle says, or succeeds.
func (g *delayedGroup) member(config consumerdelay.Config, filter consumer.MessageSelector, handle handleFunc, options ...consumer.Option) *consumerdelay.Consumer {
	config.Logger = slog.New(slog.NewTextHandler(g.Output(), nil))
	c, err := config.New(append(options, consumer.WithNameServer([]string{g.cluster.NameServer}), consumer.WithGroupName(g.name))...)
	require.NoError(g, err)
	require.NoError(g, c.Subscribe(g.name, filter, func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		m := messages[0]
		g.note(handledLine{Queue: m.Queue.QueueId, Offset: m.QueueOffset, StoredAtMs: m.StoreTimestamp, CallMs: time.Now().UnixMilli()})
		if handle == nil {
			return consumer.ConsumeSuccess, nil
		}
		return handle(ctx, m), nil
	}))
	g.Cleanup(func() { _ = c.Shutdown() })
	return c
}

func (g *delayedGroup) start(config consumerdelay.Config, handle handleFunc, options ...consumer.Option) *consumerdelay.Consumer {
	c := g.member(config, consumer.MessageSelector{}, handle, options...)
	require.NoError(g, c.Start())
	return c
}

type shownGroup struct {
	Unread []string
	Queues []struct {
		Owners []string
		Lag    int
		AgeMs  int64 `json:"oldest_unread_age_ms"`
	}
}

func (g *delayedGroup) show(flags ...string) (shown shownGroup) {
	command := exec.Command(servers.Delayd(g), append([]string{"group", g.name, "--topic", g.name, "--json", "--rocketmq", g.cluster.NameServer}, flags...)...)
	command.Stderr = g.Output()
	output, err := command.Output()
	require.NoError(g, err)
	require.NoError(g, json.Unmarshal(output, &shown))
	return shown
}

func onBothVersions(t *testing.T, test func(t *testing.T, g *delayedGroup)) {
	for _, version := range []servers.Version{servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) { test(t, newDelayedGroup(t, servers.RocketMQ(t, version))) })
	}
}

// The library's push consumer drops a queue that it has not pulled for 120 s, and repeats what it held.
func TestAHoldOf150SecondsRepeatsNothing(t *testing.T) {
	const delay = 150 * time.Second
	g := newDelayedGroup(t, servers.RocketMQ(t, servers.V5))
	c := g.start(consumerdelay.Config{Delay: delay, MaxMessages: 40}, nil)
	g.fill(100)
	due := time.After(delay)
	t.Parallel() // The other tests run meanwhile.

	<-due
	g.await(400, delay)
	require.NoError(t, c.Shutdown())
	g.start(consumerdelay.Config{}, nil)
	g.fill(1)
	assert.Zero(t, g.await(404, 0), "repeats")
}

func TestFiftyThousandSurviveJoinsStopsAndAKill(t *testing.T) {
	for name, orderly := range map[string]bool{"concurrent": false, "orderly": true} {
		t.Run(name, func(t *testing.T) {
			const total, buffer, delay = 50_000, 100, 2 * time.Second
			g := newDelayedGroup(t, servers.RocketMQ(t, servers.V5))
			spec := memberSpec{NameServer: g.cluster.NameServer, Group: g.name, Topic: g.name, Delay: delay, Buffer: buffer, Orderly: orderly}
			if !orderly {
				spec.Work = time.Millisecond // so that calls overlap
			}
			// Each change comes while a part of the messages is being handled.
			var parts int
			during := func(busy *memberProcess, change func()) {
				enough := busy.handled.Load() + 200
				g.fill(total / 5 / queueCount)
				waitFor(t, "a member to work", func() bool { return busy.handled.Load() > enough })
				change()
				parts++
			}
			a := spec.start(t, g.note)
			var b, c *memberProcess
			during(a, func() { b = spec.start(t, g.note) })
			during(b, func() { c = spec.start(t, g.note) })
			during(c, func() { require.NoError(t, a.end(syscall.SIGTERM)) })
			require.Zero(t, g.await(parts*total/5, delay), "joins and a clean stop repeated messages")

			assert.Empty(t, g.show().Unread)
			var killedAt time.Time
			during(b, func() {
				require.Error(t, b.end(syscall.SIGKILL))
				killedAt = time.Now()
			})
			waitFor(t, "the takeover", func() bool { return len(g.show().Unread) == 0 })
			t.Log("the killed member's queues were read again after", time.Since(killedAt))
			during(c, func() { spec.start(t, g.note) })
			t.Log(g.await(total, delay), "repeats after the kill")

			g.mu.Lock()
			defer g.mu.Unlock()
			for _, line := range g.lines {
				require.LessOrEqual(t, line.Buffered, buffer)
			}
		})
	}
}

func TestAFailureIsRetriedThroughTheBrokerAndEndsAsADeadLetter(t *testing.T) {
	onBothVersions(t, func(t *testing.T, g *delayedGroup) {
		var retries atomic.Int32
		c := g.start(consumerdelay.Config{Delay: time.Second}, func(ctx context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
			if m.GetTags() != "poison" {
				return consumer.ConsumeSuccess
			}
			assert.Equal(t, g.name, m.Topic)
			retries.Add(m.ReconsumeTimes)
			wishes, _ := primitive.GetConcurrentlyCtx(ctx)
			wishes.DelayLevelWhenNextConsume = 1
			return consumer.ConsumeRetryLater
		}, consumer.WithMaxReconsumeTimes(1))
		g.fill(2)
		g.fill(1, "TAGS", "poison")
		g.fill(2)
		waitFor(t, "both tries", func() bool { return c.Status().Failed == 2*queueCount && c.Status().Buffered == 0 })
		assert.Equal(t, []int64{16, queueCount}, []int64{int64(c.Status().Handled), int64(retries.Load())})
		assert.Equal(t, queueCount, stored(t, g.cluster.Brokers[0], "%DLQ%"+g.name))
	})
}

func TestFiltersHoldOnARealBroker(t *testing.T) {
	cluster := servers.RocketMQ(t, servers.V5)
	cluster.Brokers[0].Set(t, "enablePropertyFilter=true")
	for _, filter := range []consumer.MessageSelector{{Expression: "Aa || 已付"}, {Type: consumer.SQL92, Expression: "amount > 5"}} {
		g := newDelayedGroup(t, cluster)
		g.fill(1, "TAGS", "BB", "amount", "1") // BB has the hash of Aa.
		g.fill(1, "TAGS", "Aa", "amount", "7")
		g.fill(1, "TAGS", "已付", "amount", "9")
		g.fill(3000, "TAGS", "other", "amount", "2")
		require.NoError(t, g.member(consumerdelay.Config{}, filter, nil).Start())
		waitFor(t, "the offsets to pass what doesn't match", func() bool { return g.show().Queues[queueCount-1].Lag == 0 })
		assert.Zero(t, g.await(2*queueCount, 0))
	}
}

func TestEachCauseOfABacklogIsNamed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, g *delayedGroup) {
		const fast, slow, stuck = 0, 1, 2
		var pace atomic.Int32
		c := g.member(consumerdelay.Config{Delay: time.Hour, MaxMessages: 20, StuckAfter: 5 * time.Second}, consumer.MessageSelector{},
			func(ctx context.Context, _ *primitive.MessageExt) consumer.ConsumeResult {
				select {
				case <-time.After([]time.Duration{fast: 0, slow: 100 * time.Millisecond, stuck: time.Hour}[pace.Load()]):
				case <-ctx.Done():
				}
				return consumer.ConsumeSuccess
			}, consumer.WithConsumeGoroutineNums(1))
		named := func(cause consumerdelay.Cause, about func(consumerdelay.QueueStatus) bool) {
			t.Helper()
			waitFor(t, string(cause), func() bool {
				status := c.Status()
				return status.Cause == cause && (about == nil || slices.ContainsFunc(status.Queues, about))
			})
			t.Log(cause, c.Status().Detail)
		}
		g.fill(500)
		named(consumerdelay.NotStarted, nil)
		assert.Len(t, g.show().Unread, queueCount)

		require.NoError(t, c.Start())
		named(consumerdelay.OnTime, func(q consumerdelay.QueueStatus) bool { return q.Held == 500 && q.Overdue == 0 })
		idle := g.start(consumerdelay.Config{}, nil, consumer.WithInstance("~last"), consumer.WithStrategy(func(string, string, []*primitive.MessageQueue, []string) []*primitive.MessageQueue { return nil }))
		assert.Equal(t, consumerdelay.NoQueue, idle.Status().Cause)
		waitFor(t, "the queues of the member that reads none", func() bool { return len(g.show().Unread) == queueCount/2 })
		require.NoError(t, idle.Shutdown())

		pace.Store(slow)
		require.NoError(t, c.SetDelay(0))
		named(consumerdelay.Slow, func(q consumerdelay.QueueStatus) bool { return q.Overdue > 400 && q.RateOut > 0 })
		pace.Store(stuck)
		named(consumerdelay.Stuck, func(q consumerdelay.QueueStatus) bool { return len(q.Stuck) == 1 && q.Stuck[0].Stack != "" })
		assert.GreaterOrEqual(t, g.show().Queues[0].AgeMs, int64(5000))
	})
}

func TestGroupShowsTheOwnersAmongTheLibrarysOwnConsumers(t *testing.T) {
	g := newDelayedGroup(t, servers.RocketMQ(t, servers.V5))
	memberSpec{NameServer: g.cluster.NameServer, Group: g.name, Topic: g.name, Plain: true}.start(t, g.note)
	waitFor(t, "an owner", func() bool { return len(g.show().Queues[0].Owners) == 1 })
}

func TestReadsFollowTheBrokerToItsSlaveAndGoOnWhenTheMasterDies(t *testing.T) {
	cluster := servers.NewCluster(t, servers.V5)
	master := cluster.AddBroker(t, "broker-a", "slaveReadEnable=true")
	slave := master.AddSlave(t, "slaveReadEnable=true")
	g, sent := newDelayedGroup(t, cluster), 0
	c := g.start(consumerdelay.Config{MaxMessages: 20}, nil)
	readsFrom := func(id int64) {
		t.Helper()
		waitFor(t, fmt.Sprint("reads from broker id ", id), func() bool {
			g.fill(10)
			sent += 10 * queueCount
			return slices.ContainsFunc(c.Status().Queues, func(q consumerdelay.QueueStatus) bool { return q.Topic == g.name && q.ReadFrom == id })
		})
	}
	readsFrom(0)
	g.show("--pin", "1")
	readsFrom(1)
	g.show("--pin", "0")
	waitFor(t, "reads to return", func() bool {
		return !slices.ContainsFunc(c.Status().Queues, func(q consumerdelay.QueueStatus) bool { return q.ReadFrom != 0 })
	})

	// Now the master takes every reader to be far behind, and suggests the slave.
	require.NoError(t, c.Shutdown())
	g, sent = newDelayedGroup(t, cluster), 0
	c = g.start(consumerdelay.Config{MaxMessages: 20}, nil)
	master.Set(t, "accessMessageInMemoryMaxRatio=0")
	readsFrom(1)
	g.await(sent, 0)

	require.NoError(t, c.SetDelay(time.Hour))
	g.fill(200)
	sent += 200 * queueCount
	waitFor(t, "the slave to have them all", func() bool { return stored(t, slave, g.name) == sent })
	master.Kill()
	c.Suspend()
	require.NoError(t, c.SetDelay(0))
	waitFor(t, "the slave to have offsets", func() bool { return g.show().Queues[0].Lag == 200 })
	c.Resume()
	g.start(consumerdelay.Config{}, nil) // It starts with no master.
	t.Log(g.await(sent, 0), "repeats")
	waitFor(t, "the slave to have the last offsets", func() bool { return g.show().Queues[0].Lag == 0 })
}

func TestAMirrorKeepsOrderAndPropertiesThroughARestart(t *testing.T) {
	onBothVersions(t, func(t *testing.T, g *delayedGroup) {
		const each, delay = 2500, time.Second
		later := g.name + "-later"
		g.cluster.CreateTopic(t, later, queueCount)
		var count atomic.Int32
		next := map[int]int{}
		brokertest.Consume(t, g.cluster.NameServer, later, func(a brokertest.Arrival) {
			assert.Equal(t, []string{"paid", "a b", fmt.Sprint(next[a.Queue.QueueId] / 100)}, []string{a.GetTags(), a.GetKeys(), a.GetProperty("part")})
			assert.GreaterOrEqual(t, fmt.Sprint(a.StoreTimestamp), a.GetProperty(message.PropertyDueMs))
			next[a.Queue.QueueId]++
			count.Add(1)
		})
		for part := range each / 100 {
			g.fill(100, "TAGS", "paid", "KEYS", "a b", "part", fmt.Sprint(part))
		}
		for _, enough := range []int{100, each * queueCount} {
			mirror := exec.CommandContext(t.Context(), servers.Delayd(t), "mirror", "--rocketmq", g.cluster.NameServer,
				"--group", g.name, "--from", g.name, "--to", later, "--delay", delay.String(), "--from-start", "--buffer", "50")
			mirror.Stderr = t.Output()
			require.NoError(t, mirror.Start())
			waitFor(t, "copies", func() bool { return stored(t, g.cluster.Brokers[0], later) >= enough })
			require.NoError(t, mirror.Process.Signal(syscall.SIGTERM))
			require.NoError(t, mirror.Wait())
		}
		require.Equal(t, each*queueCount, stored(t, g.cluster.Brokers[0], later))
		waitFor(t, "the consumer", func() bool { return count.Load() == each*queueCount })
	})
}

// BenchmarkGroupDelay drains a backlog that is already due. The two consumers take turns, each in a process of its own.
func BenchmarkGroupDelay(b *testing.B) {
	for _, backlog := range []int{200_000, 2_000_000} {
		g := newDelayedGroup(b, servers.RocketMQ(b, servers.V5))
		g.fill(backlog / queueCount)
		drain := func(b *testing.B, plain bool) (perSecond, peakMiB float64) {
			spec := memberSpec{NameServer: g.cluster.NameServer, Group: message.NewID(), Topic: g.name, Delay: time.Millisecond, Plain: plain, Drain: int64(backlog)}
			output, err := spec.command(b).Output()
			require.NoError(b, err)
			var seconds, peakKiB float64
			_, err = fmt.Sscan(string(output), &seconds, &peakKiB)
			require.NoError(b, err)
			return float64(backlog) / seconds, peakKiB / 1024
		}
		drain(b, true) // A cold broker is half as fast.
		b.Run(fmt.Sprint(backlog), func(b *testing.B) {
			for b.Loop() {
				plain, plainMiB := drain(b, true)
				delayed, delayedMiB := drain(b, false)
				b.ReportMetric(plain, "push/s")
				b.ReportMetric(delayed, "delayed/s")
				b.ReportMetric(100*delayed/plain, "%-of-push")
				b.ReportMetric(plainMiB, "push-MiB")
				b.ReportMetric(delayedMiB, "delayed-MiB")
			}
		})
	}
}
