package daemon_test

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// connect returns a client of the broker that a name server names for the topic orders.
func connect(t *testing.T, dialer remoting.Dialer, nameServer string) *remoting.Client {
	t.Helper()
	lookup, err := dialer.NewNameServers([]string{nameServer})
	require.NoError(t, err)
	defer lookup.Close()
	route, err := lookup.Route(t.Context(), "orders")
	require.NoError(t, err)
	client := dialer.NewClient(route[0].Master)
	t.Cleanup(client.Close)
	return client
}

// send takes properties as name=value.
func send(t *testing.T, broker *remoting.Client, topic string, properties ...string) *protocol.Frame {
	t.Helper()
	response, err := broker.Call(t.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: []byte("x"), Fields: protocol.Fields{
		"topic": topic, "queueId": "1", "properties": strings.ReplaceAll(strings.Join(properties, "\x02"), "=", "\x01"),
	}})
	require.NoError(t, err)
	return response
}

func (r running) fetch(t *testing.T, path string) (status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.addr+path, nil)
	require.NoError(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func (r running) cluster(t *testing.T) (cluster overview.Cluster) {
	t.Helper()
	_, text := r.fetch(t, "/v1/cluster")
	require.NoError(t, json.Unmarshal([]byte(text), &cluster))
	return cluster
}

func startDevGateway(t *testing.T, maxHeapBytes uint64) (node running, gateway string) {
	t.Helper()
	dev := daemon.Dev{Settings: config.Defaults(), BrokerListen: "127.0.0.1:0", MaxHeapBytes: maxHeapBytes, Logger: quiet}
	dev.Settings.Listen, dev.Settings.Gateway.Listen, dev.Settings.Shards = "127.0.0.1:0", "127.0.0.1:0", 2
	withRelay(&dev.Settings)
	dev.GatewayReady = func(addr string) { gateway = addr }
	node = launch(t, func(ctx context.Context, ready func(string)) error {
		dev.Ready = func(api, _ string) { ready(api) }
		return dev.Run(ctx)
	})
	return node, gateway
}

func TestTheGatewayWorksInDevAndTellsWhatItDoes(t *testing.T) {
	t.Parallel()
	node, gateway := startDevGateway(t, 1<<40)
	broker := connect(t, remoting.Dialer{}, gateway)
	require.Zero(t, send(t, broker, "orders", "UNIQ_KEY=A", "TIMER_DELAY_MS=1").Code)
	require.Equal(t, protocol.CodeIllegalMessage, send(t, broker, "orders", "UNIQ_KEY=B", "DELAYD_DELAY=soon").Code)
	require.Zero(t, send(t, broker, "inbox", "UNIQ_KEY=C", "DELAYD_TOPIC=payroll", "DELAYD_DELAY=1h").Code, "the inbox is the relay's")
	node.await(t, "A", func(s message.Status) bool { return s.State == message.Delivered })

	var reported overview.Intakes
	require.Eventually(t, func() bool {
		if nodes := node.cluster(t).Relays(); len(nodes) == 1 {
			reported = nodes[0].Intakes
		}
		return reported.Relay != nil && reported.Relay.LastReject != nil
	}, patience, 20*time.Millisecond)
	assert.Equal(t, "inbox-rejects", reported.Relay.LastReject.Topic)
	assert.Contains(t, reported.Relay.LastReject.Reason, "payroll")
	assert.Equal(t, gateway, reported.Gateway.Addr)
	assert.Equal(t, []uint64{2, 1, 0}, []uint64{reported.Gateway.Requests, reported.Gateway.Refused, reported.Gateway.Failed})
	assert.Contains(t, reported.Gateway.LastRefusal.Reason, "DELAYD_DELAY")
	assert.WithinDuration(t, time.Now(), time.UnixMilli(reported.Gateway.LastRefusal.AtMs), patience)

	_, metrics := node.fetch(t, "/metrics")
	for _, series := range []string{
		`requests_total{outcome="parked"} 1`, `requests_total{outcome="invalid"} 1`, "answer_duration_seconds_count 2",
		"forwarded_total 1", "connections 1", `refused_connections_total{reason="limit"} 0`, "name_server_up 1", "authorizing 1",
	} {
		assert.Contains(t, metrics, "\ndelayd_gateway_"+series+"\n")
	}
}

func TestDevsMemoryLimitCoversTheGateway(t *testing.T) {
	t.Parallel()
	_, gateway := startDevGateway(t, 0)
	response := send(t, connect(t, remoting.Dialer{}, gateway), "orders", "UNIQ_KEY=A", "TIMER_DELAY_SEC=60")
	assert.Equal(t, protocol.CodeNotAvailable, response.Code)
	assert.Contains(t, response.Remark, "delayd dev is at its limit")
}

func gatewaySettings(t *testing.T) config.Server {
	t.Helper()
	settings, _ := settingsOn(t, accept)
	settings.RocketMQ.NameServers = []string{serveBroker(t).addr}
	settings.Gateway.Listen, settings.Webhook.Topics = "127.0.0.1:0", []string{"hooks"}
	return settings
}

// gatewayOf waits for the report of the node whose API is at addr.
func (r running) gatewayOf(t *testing.T, addr string) (gateway *overview.Gateway) {
	t.Helper()
	require.Eventually(t, func() bool {
		for _, node := range r.cluster(t).Gateways() {
			if node.Listen == addr {
				gateway = node.Gateway
			}
		}
		return gateway != nil
	}, patience, 10*time.Millisecond)
	return gateway
}

func TestAStoppingNodeHandsItsGatewayOverWhileAllElseStillRuns(t *testing.T) {
	t.Parallel()
	settings := gatewaySettings(t)
	leaving, staying := start(t, settings), start(t, settings)
	own, peer := staying.gatewayOf(t, leaving.addr).Addr, staying.gatewayOf(t, staying.addr).Addr
	masters := func(nameServer string) map[string]string {
		client := remoting.Dialer{}.NewClient(nameServer)
		defer client.Close()
		masters, _ := client.Masters(t.Context()) // A failure leaves none.
		return masters
	}
	broker := connect(t, remoting.Dialer{}, own)
	require.Zero(t, send(t, broker, "orders", "UNIQ_KEY=A", "TIMER_DELAY_SEC=60").Code)
	peersPorts := masters(peer)
	require.NotEmpty(t, peersPorts)

	leaving.cancel()
	require.Eventually(t, func() bool { return maps.Equal(peersPorts, masters(own)) }, patience, 10*time.Millisecond)
	assert.True(t, staying.gatewayOf(t, leaving.addr).Stopping, "the report doesn't wait for a heartbeat")
	status, _ := leaving.fetch(t, "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Zero(t, send(t, broker, "orders", "UNIQ_KEY=B", "TIMER_DELAY_MS=1").Code)
	leaving.await(t, "B", inState(message.Delivered))

	broker.Close()
	leaving.CloseIdleConnections()
	assert.NoError(t, leaving.wait())
}

func TestTheGatewayUsesTheAPIsCertificate(t *testing.T) {
	t.Parallel()
	settings, certificates := gatewaySettings(t), servers.NewCertificates(t)
	observer := start(t, settings)
	settings.TLSCert, settings.TLSKey = certificates.Cert, certificates.Key
	gateway := observer.gatewayOf(t, start(t, settings).addr)
	trust, err := setting.Trusting(certificates.CA)
	require.NoError(t, err)

	broker := connect(t, remoting.Dialer{TLS: trust}, gateway.Addr)
	assert.Zero(t, send(t, broker, "orders", "UNIQ_KEY=A", "TIMER_DELAY_SEC=60").Code)
	assert.True(t, gateway.TLS)
	broker.Close() // or its node would wait to hand it over
}

func TestAGatewayWhoseNameServerIsAGatewayDoesNotStart(t *testing.T) {
	t.Parallel()
	settings := gatewaySettings(t)
	first := start(t, settings)
	settings.RocketMQ.NameServers = []string{first.gatewayOf(t, first.addr).Addr}
	assert.ErrorContains(t, daemon.Node{Settings: settings, Logger: quiet}.Run(t.Context()), "is a delayd gateway")
}
