package tracing

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/otlptest"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func TestEachAttemptHasASpanWhichIsTheConsumersParent(t *testing.T) {
	collector := otlptest.Start(t)
	tracer := startTracer(t, collector.URL, "", quiet)
	to := &destination{outcomes: map[string]message.Outcome{
		"cut":     {Verdict: message.Unavailable, MaybeSent: true, Err: errors.New("it was cut \xff")},
		"skipped": {Verdict: message.Skipped},
		"refused": {Verdict: message.Refused},
	}}
	batch := due(order("untraced", ""), order("sent", sampled), order("cut", sampled),
		order("skipped", sampled), order("unsampled", unsampled), order("refused", sampled))
	outcomes := sendtest.Send(t, tracer.Sender(to), batch)
	tracer.Stop()

	assert.Equal(t, []message.Verdict{message.Accepted, message.Accepted, message.Unavailable, message.Skipped, message.Accepted, message.Refused},
		sendtest.Verdicts(outcomes))
	spans := collector.Spans()
	require.Len(t, spans, 3)
	sent, cut, refused := spans[0], spans[1], spans[2]
	assert.Equal(t, "send orders", sent.Name)
	assert.Equal(t, submitterID, sent.ParentID)
	assert.False(t, sent.Failed)
	assert.Equal(t, map[string]string{
		"messaging.system.name":       "delayd",
		"messaging.operation.name":    "send",
		"messaging.operation.type":    "send",
		"messaging.destination.name":  "orders",
		"messaging.message.id":        "sent",
		"messaging.message.body.size": "7",
		"delayd.delivery_id":          "Dsent",
		"delayd.due_at_ms":            "1800000000000",
		"delayd.attempt":              "2",
		"delayd.endpoint":             "broker-a",
	}, sent.Attributes)
	assert.True(t, cut.Failed)
	assert.Equal(t, "it was cut \uFFFD", cut.Description)
	assert.Subset(t, cut.Attributes, map[string]string{"error.type": "unavailable", "delayd.maybe_sent": "true"})
	assert.Equal(t, "refused", refused.Attributes["error.type"])

	assert.Empty(t, to.got[0].Properties)
	assert.Equal(t, map[string]string{"traceparent": "00-" + traceID + "-" + sent.ID + "-01", "tracestate": "a=1"}, to.got[1].Properties)
	assert.Equal(t, unsampled, to.got[4].Properties["traceparent"])
	assert.Equal(t, sampled, batch[1].Properties["traceparent"], "the store's own message")
}

// taker accepts a whole batch at once.
type taker struct {
	*destination
	indexes []int
}

func (t taker) Send(_ context.Context, _ []message.Delivery, report message.Report) {
	report(message.Outcome{Verdict: message.Accepted, Endpoint: "broker-a"}, t.indexes...)
}

// BenchmarkSend is what tracing adds to a batch of 256 messages, whose destination does nothing.
func BenchmarkSend(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(collector.Close)
	exporting := startTracer(b, collector.URL, "", quiet)
	indexes := make([]int, 256)
	for i := range indexes {
		indexes[i] = i
	}
	for _, test := range []struct {
		name, traceparent string
		tracer            *Tracer
	}{{"off", "", nil}, {"untraced", "", exporting}, {"unsampled", unsampled, exporting}, {"sampled", sampled, exporting}} {
		b.Run(test.name, func(b *testing.B) {
			sender, batch := test.tracer.Sender(taker{indexes: indexes}), slices.Repeat(due(order("m", test.traceparent)), len(indexes))
			b.ReportAllocs()
			for b.Loop() {
				sender.Send(b.Context(), batch, func(message.Outcome, ...int) {})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/message")
		})
	}
}
