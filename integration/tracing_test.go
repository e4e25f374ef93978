//go:build integration

package integration_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/otlptest"
	"github.com/delayd/delayd/internal/testing/servers"
)

func TestATraceReachesARocketMQConsumerAndTheCollector(t *testing.T) {
	const traceID, submitterID = "5c1e0a7d93b24f68a1d2e3f405162738", "1a2b3c4d5e6f7081"
	collector := otlptest.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL+"/v1/messages",
		strings.NewReader(`{"topic": "`+d.topic+`", "body": "hello", "delay": "100ms"}`))
	require.NoError(t, err)
	request.Header.Set("traceparent", "00-"+traceID+"-"+submitterID+"-01")
	request.Header.Set("tracestate", "shop=1")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	waitFor(t, "the message", func() bool { return d.arrived() > 0 })
	got := d.readAll(n)[0]
	require.NoError(t, n.Stop())

	assert.Len(t, collector.Named("schedule "+d.topic), 1)
	attempts := collector.Named("send " + d.topic)
	require.Len(t, attempts, 1)
	assert.Equal(t, submitterID, attempts[0].ParentID)
	assert.Equal(t, got.MsgId, attempts[0].Attributes["delayd.delivery_id"])
	assert.Equal(t, "00-"+traceID+"-"+attempts[0].ID+"-01", got.GetProperty("traceparent"))
	assert.Equal(t, "shop=1", got.GetProperty("tracestate"))
}
