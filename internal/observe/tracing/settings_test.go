package tracing

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// environment reads NAME=VALUE;NAME=VALUE, in which a name is without OTEL_, and OTLP_ is also without EXPORTER_.
func environment(text string) map[string]string {
	env := map[string]string{}
	for entry := range strings.SplitSeq(text, ";") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env["OTEL_"+strings.Replace(name, "OTLP_", "EXPORTER_OTLP_", 1)] = value
		}
	}
	return env
}

func TestExportIsOffUntilAVariableAsksForIt(t *testing.T) {
	for given, enabled := range map[string]bool{
		"": false,
		"SERVICE_NAME=x;OTLP_PROTOCOL=grpc;TRACES_SAMPLER=always_on":        false,
		"OTLP_METRICS_ENDPOINT=http://c:1":                                  false,
		"OTLP_ENDPOINT= ;SERVICE_NAME=x":                                    false,
		"OTLP_ENDPOINT=http://c:1;TRACES_EXPORTER=none":                     false,
		"OTLP_ENDPOINT=http://c:1;SDK_DISABLED=TRUE;TRACES_EXPORTER=zipkin": false,
		"OTLP_ENDPOINT=http://c:1;SDK_DISABLED=false":                       true,
		"OTLP_TRACES_ENDPOINT=http://d:2/spans":                             true,
		"TRACES_EXPORTER=otlp":                                              true,
	} {
		settings, err := ReadSettings(environment(given))
		require.NoError(t, err, given)
		assert.Equal(t, enabled, settings.enabled, given)
	}
}

func TestTheProtocolForTracesWins(t *testing.T) {
	settings, err := ReadSettings(environment("OTLP_ENDPOINT=http://c:1;OTLP_PROTOCOL=http/json;OTLP_TRACES_PROTOCOL=grpc"))
	require.NoError(t, err)
	assert.True(t, settings.useGRPC)
}

func TestAnExporterThatDelaydLacksIsRefused(t *testing.T) {
	_, err := ReadSettings(environment("TRACES_EXPORTER=zipkin"))
	assert.EqualError(t, err, `OTEL_TRACES_EXPORTER: "zipkin" is not supported; use one of: otlp, none`)
}

func TestAMalformedVariableIsLoggedWithoutItsSecret(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	host := collector.Listener.Addr().String()
	t.Cleanup(func() { SetLoggers(quiet) })
	for given, want := range map[string]string{
		"OTLP_ENDPOINT=http://me:hush@" + host:       "404",
		"OTLP_ENDPOINT=http://" + host + "/hush@c":   "404",
		"OTLP_ENDPOINT=http://" + host + "?key=hush": "404",
		"OTLP_TRACES_ENDPOINT=http://me:hush%@c":     "invalid URL",
		"OTLP_HEADERS=a=1,Authorization: hush":       "parse headers",
		"OTLP_HEADERS=Authorization: Basic hush=":    "parse headers",
		"OTLP_HEADERS=a=hush%":                       "invalid header value",
		"OTLP_HEADERS=a=hush%0A":                     "spans were lost",
		"OTLP_TIMEOUT=5s":                            "OTEL_EXPORTER_OTLP_TIMEOUT",
		"TRACES_SAMPLER=xray":                        "unsupported sampler",
		"BSP_MAX_QUEUE_SIZE=-1":                      "404",
	} {
		t.Run(given, func(t *testing.T) {
			var log strings.Builder
			logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			SetLoggers(logger)
			tracer := startTracer(t, collector.URL, given, logger)
			sendOne(t, tracer)
			tracer.Stop()
			assert.Contains(t, log.String(), want)
			assert.NotContains(t, log.String(), "hush")
		})
	}
}
