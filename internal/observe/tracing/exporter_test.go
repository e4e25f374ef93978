package tracing

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/otlptest"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

func TestSpansArriveByEachProtocolWithTheHeadersAndTheServicesName(t *testing.T) {
	for protocol, contentType := range map[string]string{"": "application/x-protobuf", "grpc": "application/grpc"} {
		t.Run(protocol, func(t *testing.T) {
			collector := otlptest.Start(t)
			tracer := startTracer(t, collector.URL, "OTLP_PROTOCOL="+protocol+
				";OTLP_HEADERS=Authorization=Bearer%20key;SERVICE_NAME=timers;RESOURCE_ATTRIBUTES=team=shop", quiet)
			sendOne(t, tracer)
			tracer.Stop()

			require.Len(t, collector.Spans(), 1)
			assert.Subset(t, collector.Spans()[0].Resource, map[string]string{"service.name": "timers", "team": "shop"})
			assert.Equal(t, contentType, collector.Header().Get("Content-Type"))
			assert.Equal(t, "Bearer key", collector.Header().Get("Authorization"))
		})
	}
}

func TestSpansArriveAsJSONFromAServiceNamedDelayd(t *testing.T) {
	bodies := make(chan []byte, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		bodies <- body
	}))
	defer collector.Close()
	tracer := startTracer(t, collector.URL, "OTLP_PROTOCOL=http/json", quiet)
	sendOne(t, tracer)
	tracer.Stop()

	body := strings.ToLower(string(sendtest.Receive(t, bodies)))
	assert.Contains(t, body, `"traceid":"`+traceID+`"`)
	assert.Contains(t, body, `{"key":"service.name","value":{"stringvalue":"delayd"}}`)
}

func TestACollectorThatHangsHoldsUpNoSendAndNoStop(t *testing.T) {
	entered := make(chan struct{}, 100)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the caller has gone.
		entered <- struct{}{}
		<-r.Context().Done()
	}))
	defer collector.Close()
	// With these times, the test can end only if nothing waits for the export.
	var log strings.Builder
	tracer := startTracer(t, collector.URL, "BSP_MAX_QUEUE_SIZE=4;BSP_MAX_EXPORT_BATCH_SIZE=1;BSP_EXPORT_TIMEOUT=9000000;OTLP_TIMEOUT=9000000",
		slog.New(slog.NewTextHandler(&log, nil)))
	sendOne(t, tracer)
	sendtest.Receive(t, entered)
	for range 100 {
		sendOne(t, tracer)
	}
	tracer.Stop()
	assert.Equal(t, 1, strings.Count(log.String(), "spans were lost"), log.String())
}

func TestACollectorsRefusalIsLoggedWithoutTheKeyThatItQuotes(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "unknown key "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), http.StatusUnauthorized)
	}))
	defer collector.Close()
	var log strings.Builder
	tracer := startTracer(t, collector.URL, "OTLP_HEADERS=Authorization=Bearer%20hush", slog.New(slog.NewTextHandler(&log, nil)))
	sendOne(t, tracer)
	tracer.Stop()
	assert.Contains(t, log.String(), "401 Unauthorized (body: unknown key (hidden))")
	assert.NotContains(t, log.String(), "hush")
}
