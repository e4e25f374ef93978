package tracing

import (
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
	for given, endpoint := range map[string]string{
		"": "",
		"SERVICE_NAME=x;OTLP_PROTOCOL=grpc;TRACES_SAMPLER=always_on":         "",
		"OTLP_METRICS_ENDPOINT=http://c:1":                                   "",
		"OTLP_ENDPOINT= ;SERVICE_NAME=x":                                     "",
		"OTLP_ENDPOINT=http://c:1;TRACES_EXPORTER=none":                      "",
		"OTLP_ENDPOINT=http://c:1;SDK_DISABLED=TRUE;TRACES_EXPORTER=zipkin":  "",
		"OTLP_ENDPOINT=http://c:1;SDK_DISABLED=false":                        "http://c:1/v1/traces",
		"OTLP_ENDPOINT=https://c/otlp/":                                      "https://c/otlp/v1/traces",
		"OTLP_ENDPOINT=http://c:1;OTLP_TRACES_ENDPOINT=http://d:2/spans":     "http://d:2/spans",
		"OTLP_ENDPOINT=http://c:1;OTLP_PROTOCOL=x;OTLP_TRACES_PROTOCOL=grpc": "http://c:1",
		"TRACES_EXPORTER=otlp":                                               "http://localhost:4318/v1/traces",
		"TRACES_EXPORTER=otlp;OTLP_PROTOCOL=grpc":                            "http://localhost:4317",
	} {
		settings, err := ReadSettings(environment(given))
		require.NoError(t, err, given)
		assert.Equal(t, endpoint, settings.endpoint, given)
	}
}

func TestABadVariableIsNamedWithItsFixAndWithoutSecrets(t *testing.T) {
	for given, want := range map[string]string{
		"SDK_DISABLED=1":                          `OTEL_SDK_DISABLED: "1" is not supported; use one of: false, true`,
		"TRACES_EXPORTER=zipkin":                  `OTEL_TRACES_EXPORTER: "zipkin" is not supported; use one of: otlp, none`,
		"OTLP_PROTOCOL=http":                      "use one of: http/protobuf, http/json, grpc",
		"OTLP_ENDPOINT=collector:4318":            "OTEL_EXPORTER_OTLP_ENDPOINT is not an http or https URL; write it like http://localhost:4318",
		"OTLP_ENDPOINT=http://me:hush%@c":         "is not an http or https URL",
		"OTLP_TRACES_ENDPOINT=http://me:hush@c":   "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT has a login or a query",
		"OTLP_ENDPOINT=http://me:1/hush@c":        "has a login or a query",
		"OTLP_ENDPOINT=http://c?key=hush":         "put credentials in OTEL_EXPORTER_OTLP_HEADERS",
		"OTLP_HEADERS=a=1,Authorization: hush":    "OTEL_EXPORTER_OTLP_HEADERS: entry 2 is not NAME=VALUE",
		"OTLP_HEADERS=Authorization: Basic hush=": "entry 1",
		"OTLP_HEADERS=a=hush%0A":                  "entry 1",
		"OTLP_HEADERS=a=hush%":                    "percent-encode",
		"TRACES_SAMPLER=xray":                     "use one of: always_off, always_on, parentbased_always_off",
		"OTLP_TIMEOUT=5s":                         "OTEL_EXPORTER_OTLP_TIMEOUT: \"5s\" is not a whole number",
		"BSP_MAX_QUEUE_SIZE=0":                    "OTEL_BSP_MAX_QUEUE_SIZE",
		"OTLP_COMPRESSION=zstd":                   "use one of: gzip, none",
		"OTLP_CERTIFICATE=absent.pem":             "OTEL_EXPORTER_OTLP_CERTIFICATE: open absent.pem",
		"OTLP_CERTIFICATE=settings.go":            "name a PEM file",
		"OTLP_CLIENT_KEY=settings.go":             "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY must both",

		"TRACES_SAMPLER=traceidratio;TRACES_SAMPLER_ARG=10":  "is not a share from 0 to 1",
		"TRACES_SAMPLER=traceidratio;TRACES_SAMPLER_ARG=NaN": "is not a share from 0 to 1",
	} {
		_, err := ReadSettings(environment("OTLP_ENDPOINT=http://c;" + given))
		require.ErrorContains(t, err, want, given)
		assert.NotContains(t, err.Error(), "hush")
	}
}
