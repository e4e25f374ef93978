package daemon_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/testing/otlptest"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// injecting is the part of a tracing transport, such as otelhttp's, that matters here.
type injecting struct{ *http.Transport }

func (i injecting) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	propagation.TraceContext{}.Inject(r.Context(), propagation.HeaderCarrier(r.Header))
	return i.Transport.RoundTrip(r)
}

func TestAGoCallersSpanIsTheWebhooksParentWithNoExporter(t *testing.T) {
	parents := make(chan string, 2)
	settings, _ := settingsOn(t, func(_ http.ResponseWriter, r *http.Request) { parents <- r.Header.Get("traceparent") })
	node := start(t, settings)
	ctx, span := sdktrace.NewTracerProvider().Tracer("shop").Start(t.Context(), "checkout")
	want := span.SpanContext().TraceID().String() + "-" + span.SpanContext().SpanID().String()
	m := message.Message{Topic: "orders", Due: message.After(0)}

	traced, err := client.New("http://"+node.addr, client.WithHTTPClient(&http.Client{Transport: injecting{new(http.Transport)}}))
	require.NoError(t, err)
	defer traced.CloseIdleConnections()
	_, err = traced.Submit(ctx, m)
	require.NoError(t, err)
	assert.Contains(t, sendtest.Receive(t, parents), want, "through the transport")

	m.Properties = map[string]string{}
	propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(m.Properties))
	_, err = node.Submit(ctx, m)
	require.NoError(t, err)
	assert.Contains(t, sendtest.Receive(t, parents), want, "through the properties")
}

func TestARelayedMessageHasASpanForItsAcceptanceAndForEachAttempt(t *testing.T) {
	const traceID, submitterID = "5c1e0a7d93b24f68a1d2e3f405162738", "1a2b3c4d5e6f7081"
	parents := make(chan string, 2)
	settings, _ := settingsOn(t, func(w http.ResponseWriter, r *http.Request) {
		if parents <- r.Header.Get("traceparent"); r.Header.Get("Delayd-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	withRelay(&settings)
	collector := otlptest.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL) // The SDK reads the process's environment.
	export, err := tracing.ReadSettings(map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL})
	require.NoError(t, err)
	dev := daemon.Dev{Settings: settings, Tracing: export, BrokerListen: "127.0.0.1:0", MaxHeapBytes: 1 << 40, Logger: quiet}
	dev.Settings.Webhook.Topics = []string{"orders"}
	var broker string
	node := launch(t, func(ctx context.Context, ready func(string)) error {
		dev.Ready = func(api, addr string) { broker = addr; ready(api) }
		return dev.Run(ctx)
	})
	sendToInbox(t, broker, 0, "DELAYD_TOPIC=orders", "DELAYD_DELAY=0s", "DELAYD_ID=a", "traceparent=00-"+traceID+"-"+submitterID+"-01")
	node.await(t, "a", inState(message.Delivered))
	node.cancel()
	require.NoError(t, node.wait())

	assert.Len(t, collector.Named("schedule orders"), 1)
	attempts := collector.Named("send orders")
	require.Len(t, attempts, 2)
	assert.Contains(t, attempts[0].Description, "answered 500")
	assert.False(t, attempts[1].Failed)
	for _, attempt := range attempts {
		assert.Equal(t, submitterID, attempt.ParentID)
		assert.Equal(t, "00-"+traceID+"-"+attempt.ID+"-01", <-parents)
	}
}
