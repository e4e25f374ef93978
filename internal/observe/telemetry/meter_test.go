package telemetry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/observe/telemetry"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// node is a meter on a store of two shards, with a fake clock.
type node struct {
	*testing.T
	meter   *telemetry.Meter
	redis   *miniredis.Miniredis
	store   *slowStore
	handler http.Handler
}

type slowStore struct {
	redisstore.View
	statsTake time.Duration
	statsErr  error
}

func (s *slowStore) Stats(ctx context.Context) (message.Stats, error) {
	time.Sleep(s.statsTake)
	if s.statsErr != nil {
		return message.Stats{}, s.statsErr
	}
	return s.View.Stats(ctx)
}

func withNode(t *testing.T, test func(n *node)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := &node{T: t, meter: telemetry.NewMeter(overview.Identity{Host: "here"}, func() []overview.Broker { return nil }), redis: redistest.Server(t)}
		store, err := whole.Open(t.Context(), redistest.Client(t, n.redis), redisstore.Options{Shards: 2, Observer: n.meter})
		require.NoError(t, err)
		n.store = &slowStore{View: store}
		n.handler = telemetry.Handler(n.meter.Collectors(n.store)...)
		test(n)
	})
}

func (n *node) scrape() string {
	answer := httptest.NewRecorder()
	n.handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(n, http.StatusOK, answer.Code, answer.Body.String())
	return answer.Body.String()
}

func (n *node) expect(lines ...string) {
	n.Helper()
	assert.Subset(n, strings.Split(n.scrape(), "\n"), lines)
}

func (n *node) submit(topic string, delay time.Duration) {
	m := message.Message{Topic: topic, Due: message.At(time.Now().Add(delay))}
	require.NoError(n, n.store.Submit(n.Context(), m)[0].Err)
}

// fixedSender takes 3 ms, and ends every attempt alike.
type fixedSender message.Outcome

func (fixedSender) Capacity(string) int { return 1 }

func (s fixedSender) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	time.Sleep(3 * time.Millisecond)
	for i := range batch {
		report(message.Outcome(s), i)
	}
}

// send tries messages that were due so long before the send began.
func (n *node) send(outcome message.Outcome, late ...time.Duration) {
	batch, reported := make([]message.Delivery, len(late)), 0
	for i := range batch {
		batch[i].Topic, batch[i].DueAt = "orders", time.Now().Add(-late[i])
	}
	n.meter.Sender(fixedSender(outcome), time.Now).Send(n.Context(), batch, func(got message.Outcome, indexes ...int) {
		assert.Equal(n, outcome, got)
		reported += len(indexes)
	})
	assert.Len(n, batch, reported)
}

func TestAttemptsAreCountedByOutcomeAndOnlyDeliveriesAreLate(t *testing.T) {
	withNode(t, func(n *node) {
		n.send(message.Outcome{Verdict: message.Accepted, Endpoint: "a"}, 0, 2*time.Second)
		n.send(message.Outcome{Verdict: message.Refused, Endpoint: "a"}, time.Hour)
		n.send(message.Outcome{Verdict: message.Unavailable, Endpoint: "a", Down: true}, time.Hour)
		n.send(message.Outcome{Verdict: message.Skipped}, time.Hour)
		n.expect(
			`delayd_attempts_total{outcome="delivered",topic="orders"} 2`,
			`delayd_attempts_total{outcome="refused",topic="orders"} 1`,
			`delayd_attempts_total{outcome="unavailable",topic="orders"} 1`,
			`delayd_attempts_total{outcome="failed",topic="orders"} 0`,
			`delayd_lateness_seconds_bucket{le="0.0025"} 0`,
			`delayd_lateness_seconds_bucket{le="0.005"} 1`,
			`delayd_lateness_seconds_bucket{le="2.5"} 2`,
			`delayd_lateness_seconds_count 2`,
			`delayd_send_duration_seconds_bucket{endpoint="a",le="0.0025"} 0`,
			`delayd_send_duration_seconds_count{endpoint="a"} 3`,
		)
	})
}

func TestAScrapeHasTheNamespacesBacklogAndThisNodesShards(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit("orders", -90*time.Second)
		n.submit("orders", -time.Second)
		n.submit("orders", time.Hour)
		n.submit("mail", -time.Hour)
		n.submit("sms", time.Hour)
		_, err := n.store.Pause(n.Context(), "mail")
		require.NoError(n, err)
		self := n.store.NewNode()
		_, err = self.Heartbeat(n.Context(), time.Minute)
		require.NoError(n, err)
		_, err = self.Acquire(n.Context(), 0, time.Minute)
		require.NoError(n, err)
		n.expect(
			`delayd_messages_accepted_total{topic="orders"} 3`,
			`delayd_messages{state="scheduled",topic="orders"} 3`,
			`delayd_overdue_messages{control="none",topic="orders"} 2`,
			`delayd_oldest_overdue_age_seconds{control="none",topic="orders"} 90`,
			`delayd_oldest_overdue_age_seconds{control="paused",topic="mail"} 3600`,
			`delayd_oldest_overdue_age_seconds{control="none",topic="sms"} 0`,
			`delayd_redis_up 1`, `delayd_nodes 1`, `delayd_shards 2`, `delayd_shards_owned 1`, `delayd_shards_unowned 1`,
		)

		_, err = n.store.NewNode().Acquire(n.Context(), 1, time.Minute)
		require.NoError(n, err)
		n.expect(`delayd_nodes 2`, `delayd_shards_owned 1`, `delayd_shards_unowned 0`)
	})
}

func TestWhileRedisIsAwayAScrapeSaysSoAndClaimsNoEmptyBacklog(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit("orders", -time.Hour)
		n.scrape()
		n.redis.SetError("LOADING Redis is loading")
		n.expect(`delayd_redis_up 0`, `delayd_messages_accepted_total{topic="orders"} 1`)
		assert.NotContains(n, n.scrape(), "delayd_overdue_messages")
	})
}

func TestTopicsPastTheHundredthShareOneLabel(t *testing.T) {
	withNode(t, func(n *node) {
		for i := range 103 {
			n.submit(fmt.Sprint("topic", i), -time.Duration(i)*time.Second)
		}
		n.submit("topic0", 0)
		n.expect(
			`delayd_messages_accepted_total{topic="topic0"} 2`,
			`delayd_messages_accepted_total{topic="(other)"} 3`,
			`delayd_messages{state="scheduled",topic="(other)"} 3`,
			`delayd_oldest_overdue_age_seconds{control="none",topic="(other)"} 102`,
		)
		assert.Equal(n, 101, strings.Count(n.scrape(), "\ndelayd_messages_accepted_total{"))
	})
}

func TestASlowCountIsNotRepeatedAtEveryScrape(t *testing.T) {
	withNode(t, func(n *node) {
		n.store.statsTake = time.Second
		n.submit("orders", time.Hour)
		n.scrape()
		n.submit("orders", time.Hour)
		time.Sleep(19 * time.Second)
		n.expect(`delayd_messages{state="scheduled",topic="orders"} 1`)
		time.Sleep(time.Second)
		n.expect(`delayd_messages{state="scheduled",topic="orders"} 2`)
	})
}

func TestACountThatTimesOutIsShownAndNotRepeatedAtOnce(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit("orders", -time.Hour)
		n.expect(`delayd_count_success 1`)
		n.store.statsTake, n.store.statsErr = time.Second, context.DeadlineExceeded
		n.expect(`delayd_count_success 0`, `delayd_redis_up 1`)
		n.store.statsTake, n.store.statsErr = 0, nil
		assert.NotContains(n, n.scrape(), "delayd_overdue_messages")
		time.Sleep(20 * time.Second)
		n.expect(`delayd_count_success 1`, `delayd_overdue_messages{control="none",topic="orders"} 1`)
	})
}

func TestAReportCoversTheLastHalfMinute(t *testing.T) {
	withNode(t, func(n *node) {
		started := time.Now()
		var report overview.Report
		after := func(seconds int) {
			for range seconds / 2 {
				time.Sleep(2*time.Second - time.Since(started)%time.Second)
				report = overview.Report{}
				require.NoError(n, json.Unmarshal(n.meter.Report("A", time.Now().Add(-time.Minute)), &report))
			}
		}
		after(60)
		n.meter.Accepted("orders", 300)
		n.meter.Cancelled("orders", 30)
		n.send(message.Outcome{Verdict: message.Accepted}, 0, 0, 48*time.Hour)
		n.send(message.Outcome{Verdict: message.Failed}, 0, 0, 0, 0, 0, 0)
		after(30)
		assert.Equal(n, overview.Report{
			Identity:    overview.Identity{Host: "here", StartedAtMs: started.Add(-time.Minute).UnixMilli()},
			ClockSkewMs: 60_000,
			Rates:       overview.Rates{Accepted: 10, Cancelled: 1, Delivered: 0.1, Failed: 0.2},
			Lateness:    []overview.Bucket{{UpToMs: 5, Count: 2}, {UpToMs: 86_400_000, Count: 1}},
		}, report)

		after(2)
		assert.Zero(n, report.Rates)
		assert.Empty(n, report.Lateness)
	})
}
