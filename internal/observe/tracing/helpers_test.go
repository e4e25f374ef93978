package tracing

import (
	"context"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

const (
	traceID     = "5c1e0a7d93b24f68a1d2e3f405162738"
	submitterID = "1a2b3c4d5e6f7081"
	sampled     = "00-" + traceID + "-" + submitterID + "-01"
	unsampled   = "00-" + traceID + "-" + submitterID + "-00"
)

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// startTracer exports to the URL, with more variables in the form of [environment].
func startTracer(tb testing.TB, url, more string, logger *slog.Logger) *Tracer {
	tb.Helper()
	env := environment("OTLP_ENDPOINT=" + url + ";" + more)
	for name, value := range env {
		tb.Setenv(name, value)
	}
	settings, err := ReadSettings(env)
	require.NoError(tb, err)
	tracer, err := Start(tb.Context(), settings, logger)
	require.NoError(tb, err)
	tb.Cleanup(tracer.Stop)
	return tracer
}

// tracedStore is an intake with the tracer that it uses.
type tracedStore struct {
	*intake.Scoped
	Tracer *Tracer
}

func openStore(tb testing.TB, tracer *Tracer) tracedStore {
	tb.Helper()
	st, err := redisstore.Open(tb.Context(), redistest.Memory(tb), redisstore.Options{Shards: 1})
	require.NoError(tb, err)
	return tracedStore{intake.New(st, intake.Options{Tracer: tracer}).Within(topicset.All()), tracer}
}

// order has the traceparent, unless that is empty.
func order(id, traceparent string) message.Message {
	m := message.Message{ID: id, Topic: "orders", Body: []byte("payload"), Due: message.After(time.Hour)}
	if traceparent != "" {
		m.Properties = map[string]string{"traceparent": traceparent, "tracestate": "a=1"}
	}
	return m
}

func due(messages ...message.Message) []message.Delivery {
	batch := make([]message.Delivery, len(messages))
	for i, m := range messages {
		batch[i] = message.Delivery{Message: m, DeliveryID: "D" + m.ID, DueAt: time.UnixMilli(1_800_000_000_000), Attempt: 2}
	}
	return batch
}

// destination answers each message with the outcome under its id, and else accepts it.
type destination struct {
	outcomes map[string]message.Outcome
	got      []message.Delivery
}

func (*destination) Capacity(string) int { return math.MaxInt }

func (d *destination) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	d.got = batch
	for i := range batch {
		outcome, ok := d.outcomes[batch[i].ID]
		if !ok {
			outcome = message.Outcome{Verdict: message.Accepted, Endpoint: "broker-a"}
		}
		report(outcome, i)
	}
}

// sendOne makes one span.
func sendOne(t *testing.T, tracer *Tracer) {
	t.Helper()
	tracer.Sender(new(destination)).Send(t.Context(), due(order("m", sampled)), func(message.Outcome, ...int) {})
}
