package tracing

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/internal/testing/otlptest"
	"github.com/delayd/delayd/message"
)

func TestEachTracedAcceptanceHasASpanAndIsStoredAsSubmitted(t *testing.T) {
	collector := otlptest.Start(t)
	st := openStore(t, startTracer(t, collector.URL, "", quiet))
	results := st.Submit(t.Context(), order("untraced", ""), order("", sampled), order("unsampled", unsampled), order("odd", "text"))
	assert.Empty(t, results[0].Properties)
	assert.Equal(t, order("", sampled).Properties, results[1].Properties)
	again := order(results[1].ID, sampled)
	require.True(t, st.Submit(t.Context(), again)[0].Duplicate)
	replacement, _, err := st.Replace(t.Context(), again)
	require.NoError(t, err)
	st.Tracer.Stop()

	spans := collector.Spans()
	require.Len(t, spans, 3)
	for _, span := range spans {
		assert.Equal(t, traceID, span.TraceID)
		assert.Equal(t, submitterID, span.ParentID)
		assert.Equal(t, tracepb.Span_SPAN_KIND_PRODUCER, span.Kind)
	}
	assert.Equal(t, "schedule orders", spans[0].Name)
	assert.Equal(t, map[string]string{
		"messaging.system.name":       "delayd",
		"messaging.operation.name":    "schedule",
		"messaging.operation.type":    "create",
		"messaging.destination.name":  "orders",
		"messaging.message.id":        results[1].ID,
		"messaging.message.body.size": "7",
		"delayd.delivery_id":          results[1].DeliveryID,
		"delayd.due_at_ms":            strconv.FormatInt(results[1].DueAt.UnixMilli(), 10),
		"delayd.duplicate":            "false",
	}, spans[0].Attributes)
	assert.Equal(t, "true", spans[1].Attributes["delayd.duplicate"])
	assert.Equal(t, "replace orders", spans[2].Name)
	assert.Equal(t, replacement.DeliveryID, spans[2].Attributes["delayd.delivery_id"])
}

func TestARefusalsSpanQuotesNothingOfTheMessage(t *testing.T) {
	collector := otlptest.Start(t)
	st := openStore(t, startTracer(t, collector.URL, "", quiet))
	badTopic, badKey, conflict := order("marked\xff", sampled), order("b", sampled), order("c", sampled)
	badTopic.Topic, badKey.Keys, conflict.Body = "marked \xff", []string{"marked\nkey"}, []byte("marked")
	st.Submit(t.Context(), order("c", ""), badTopic, badKey, conflict)
	st.Tracer.Stop()

	var got []string
	for _, span := range collector.Spans() {
		assert.True(t, span.Failed)
		assert.NotContains(t, fmt.Sprint(span), "marked")
		got = append(got, strings.Join([]string{span.Name, span.Attributes["error.type"], span.Description}, "/"))
	}
	assert.Equal(t, []string{"schedule/invalid_field/topic", "schedule orders/invalid_field/keys", "schedule orders/id_conflict/"}, got)
}

func TestTheSamplerChoosesTheMessages(t *testing.T) {
	for sampler, want := range map[string][]string{
		"":                       {"sampled"},
		"always_off":             nil,
		"always_on":              {"untraced", "sampled", "unsampled"},
		"parentbased_always_on":  {"untraced", "sampled"},
		"parentbased_always_off": {"sampled"},
		"traceidratio":           {"untraced", "sampled", "unsampled"},

		"traceidratio;TRACES_SAMPLER_ARG=1e-15":             nil,
		"parentbased_traceidratio;TRACES_SAMPLER_ARG=1e-15": {"sampled"},
	} {
		t.Run(sampler, func(t *testing.T) {
			collector := otlptest.Start(t)
			st := openStore(t, startTracer(t, collector.URL, "TRACES_SAMPLER="+sampler, quiet))
			messages := []message.Message{order("untraced", ""), order("sampled", sampled), order("unsampled", unsampled)}
			stored := st.Submit(t.Context(), messages...)[0].Properties
			st.Tracer.Stop()

			var got []string
			var started map[string]string
			for _, span := range collector.Spans() {
				if got = append(got, span.Attributes["messaging.message.id"]); span.ParentID == "" {
					started = map[string]string{"traceparent": span.TraceID + "-" + span.ID}
					stored["traceparent"] = stored["traceparent"][3:52]
				}
			}
			assert.Equal(t, want, got)
			assert.Equal(t, started, stored, "a message gets the trace that is started for it, and no other")
			assert.Empty(t, messages[0].Properties)
		})
	}
}

// BenchmarkAcceptUntraced is what an exporter adds to the submit of a message that has no trace.
func BenchmarkAcceptUntraced(b *testing.B) {
	tracer, header, m := startTracer(b, otlptest.Start(b).URL, "", quiet), http.Header{"Content-Type": {"application/json"}}, order("m", "")
	b.ReportAllocs()
	for b.Loop() {
		tracecontext.FromHeader(header).AddTo(&m)
		tracer.Accept("schedule", m)
	}
}
