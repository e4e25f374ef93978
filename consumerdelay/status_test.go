package consumerdelay_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func get(handler http.Handler) string {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}

func TestLagThatIsHeldOnPurposeIsOnTime(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		m := w.start("A", consumerdelay.Config{Delay: time.Minute, MaxMessages: 10}, nil)
		for range 100 {
			w.send(0, 5)
			w.pass(time.Second)
		}
		w.pass(3 * time.Second)
		q := m.queue(0)
		assert.Equal(w, consumerdelay.OnTime, m.Status().Cause)
		assert.Equal(w, []int64{500 - int64(len(w.seen())), 0}, []int64{q.Held, q.Overdue})
		assert.InDelta(w, 5, q.RateOut, 0.5)
		assert.Empty(w, m.Status().Warnings)
	})
}

func TestAConsumerThatIsNotStartedOrHasNoQueueSaysSo(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		assert.Equal(w, consumerdelay.NotStarted, w.newMember("C", delayed(0)).Status().Cause)
		a, b := w.start("A", delayed(0), nil), w.start("B", delayed(0), nil)
		assert.Equal(w, consumerdelay.NoQueue, b.Status().Cause)
		assert.Contains(w, b.Status().Detail, "among 2 members")
		require.NoError(w, a.Shutdown())
		w.pass(time.Second)
		assert.Equal(w, consumerdelay.NotStarted, a.Status().Cause)
		assert.Equal(w, consumerdelay.OnTime, b.Status().Cause)
	})
}

func waitsForALockedRow(ctx context.Context, _ ...*message) (consumer.ConsumeResult, error) {
	<-ctx.Done()
	return consumer.ConsumeRetryLater, nil
}

func TestAStuckHandlerIsNamedWithItsMessageItsAgeAndItsStack(t *testing.T) {
	inWorld(t, 2, func(w *world) {
		w.send(0, 50)
		m := w.start("A", consumerdelay.Config{MaxMessages: 30}, when("0/3", waitsForALockedRow), consumer.WithConsumeGoroutineNums(1))
		w.send(1, 5)
		w.pass(time.Minute)
		q := m.queue(0)
		assert.Equal(w, consumerdelay.Stuck, m.Status().Cause)
		assert.Equal(w, consumerdelay.Stuck, m.queue(1).Cause, "it waits for the same goroutine")
		assert.Equal(w, []int64{3, 47, 0}, []int64{q.Offset, q.Overdue, q.Held})
		require.Len(w, q.Stuck, 1)
		assert.Equal(w, w.seen()[3].MsgId, q.Stuck[0].MessageID)
		assert.Equal(w, time.Minute, q.Stuck[0].For)
		assert.Regexp(w, `^\S+waitsForALockedRow\S*\n\t\S+status_test.go:\d+\n`, q.Stuck[0].Stack)
		assert.NotContains(w, q.Stuck[0].Stack, "dispatch")

		var served struct {
			Cause  string
			Queues []struct {
				LateMs int64 `json:"late_ms"`
				Stuck  []struct {
					ForMs int64 `json:"for_ms"`
				}
			}
		}
		require.NoError(w, json.Unmarshal([]byte(get(m.StatusHandler())), &served))
		assert.Equal(w, "stuck", served.Cause)
		assert.Equal(w, []int64{60_000, 60_000}, []int64{served.Queues[1].LateMs, served.Queues[1].Stuck[0].ForMs})

		registry := prometheus.NewPedanticRegistry()
		require.NoError(w, registry.Register(metrics.NewCollector(m.Consumer)))
		scraped := strings.Split(get(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})), "\n")
		assert.Subset(w, scraped, []string{
			`delayd_consumer_cause{cause="stuck",group="audit"} 1`,
			`delayd_consumer_cause{cause="on-time",group="audit"} 0`,
			`delayd_consumer_handled_total{group="audit"} 3`,
			`delayd_consumer_overdue_messages{broker="devbroker",group="audit",queue="0",topic="orders"} 47`,
			`delayd_consumer_stuck_seconds{broker="devbroker",group="audit",queue="0",topic="orders"} 60`,
		})
	})
}

func TestSlowHandlersAreNamedWithTheRatesInAndOut(t *testing.T) {
	for _, limit := range []int{2, 1000} {
		inWorld(t, 1, func(w *world) {
			m := w.start("A", consumerdelay.Config{Delay: 10 * time.Second, MaxMessages: limit}, taking(250*time.Millisecond), consumer.WithConsumerOrder(true))
			for range 400 {
				w.send(0, 1)
				w.pass(100 * time.Millisecond)
			}
			q := m.queue(0)
			assert.Equal(w, consumerdelay.Slow, m.Status().Cause)
			assert.InDelta(w, 10, q.RateIn, 0.5)
			assert.InDelta(w, 4, q.RateOut, 0.5)
			assert.InDelta(w, 180, q.Overdue, 12)
			assert.InDelta(w, 100, q.Held, 12)
			assert.InDelta(w, 18, q.Late.Seconds(), 1)
			assert.Regexp(w, `become due, and handlers finish 4\.`, m.Status().Detail)
		})
	}
}

func TestADelayNearTheBrokersRetentionIsAWarning(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(protocol.RequestBrokerConfig, func(*frame) *frame { return &frame{Body: []byte("a=1\nfileReservedTime=10\nb=2\n")} })
		m := w.start("A", delayed(4*time.Hour), nil)
		w.pass(time.Second)
		require.Empty(w, m.Status().Warnings)
		require.NoError(w, m.SetDelay(6*time.Hour))
		assert.Contains(w, m.Status().Warnings[0], "deletes messages after 10h")
		assert.Contains(w, w.log(), "the delay is near a broker's retention")
	})
}

func TestAQueueThatFindsNoSpaceIsNotOnTime(t *testing.T) {
	inWorld(t, 2, func(w *world) {
		w.send(0, 1)
		m := w.start("A", consumerdelay.Config{MaxMessages: 1}, untilCancelled)
		w.send(1, 5)
		w.pass(time.Minute)
		assert.Equal(w, consumerdelay.Stuck, m.queue(1).Cause)
		assert.InDelta(w, 60, m.queue(1).Late.Seconds(), 6)
	})
}

func TestALaterSubscriptionToAMissingTopicIsAWarning(t *testing.T) {
	inWorldWith(t, devbroker.Options{NoAutoCreate: true}, func(w *world) {
		require.NoError(w, w.broker.CreateTopic(topic, 1))
		m := w.start("A", delayed(0), nil)
		require.NoError(w, m.Subscribe("typo", consumer.MessageSelector{}, retryLater))
		w.pass(time.Second)
		require.Len(w, m.Status().Warnings, 1)
		assert.Contains(w, m.Status().Warnings[0], `the topic "typo" does not exist`)
	})
}
