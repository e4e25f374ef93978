package daemon_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/message"
)

type servedBroker struct {
	*devbroker.Broker
	addr string
	stop func()
}

func serveBroker(t *testing.T) servedBroker {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	broker := devbroker.New(devbroker.Options{})
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context())) // It outlasts the node.
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	stop := func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(stop)
	return servedBroker{broker, listener.Addr().String(), stop}
}

func TestTheFilesRoutesDecideWhereAMessageLands(t *testing.T) {
	hz, sh := serveBroker(t), serveBroker(t)
	settings, redis := settingsOn(t, accept)
	applyFile(t, &settings, fmt.Sprintf(`
clusters:
  hz: {name-servers: %q, room: hz}
  sh: {name-servers: %q, room: sh}
routes:
  - {topics: keyed, to: [sh, hz], selector: rendezvous, balance: listed, on-failure: move}
  - {topics: "plain-*", to: [hz, sh]}
`, hz.addr, sh.addr))
	settings.Room = "sh"
	node := start(t, settings)
	deliver := func(m message.Message) {
		m.Body, m.Due = []byte("x"), message.After(0)
		result, err := node.Submit(t.Context(), m)
		require.NoError(t, err)
		node.await(t, result.ID, func(s message.Status) bool { return s.State == message.Delivered })
	}

	deliver(message.Message{Topic: "plain-a"})
	deliver(message.Message{Topic: "plain-b", Room: "hz"})
	deliver(message.Message{Topic: "for-the-webhook"})
	assert.Len(t, sh.Messages("plain-a"), 1, "the node's room is the default")
	assert.Len(t, hz.Messages("plain-b"), 1)
	assert.Empty(t, append(hz.Messages("for-the-webhook"), sh.Messages("for-the-webhook")...))

	var queues []*primitive.MessageQueue
	for id := range devbroker.DefaultQueues {
		queues = append(queues, &primitive.MessageQueue{BrokerName: devbroker.DefaultName, QueueId: id})
	}
	for i := range 8 {
		key := fmt.Sprint("order-", i)
		deliver(message.Message{Topic: "keyed", OrderKey: key, Room: "hz"})
		require.Len(t, sh.Messages("keyed"), i+1)
		assert.Equal(t, selector.Rendezvous()(key, queues).QueueId, sh.Messages("keyed")[i].Queue)
	}
	assert.Contains(t, redis.Keys(), "delayd:layout:sh/keyed")

	sh.stop()
	deliver(message.Message{Topic: "keyed", OrderKey: "order-0"})
	assert.Len(t, hz.Messages("keyed"), 1)

	metrics := node.metrics(t)
	assert.Contains(t, metrics, `delayd_broker_up{broker="devbroker",cluster="hz"} 1`)
	assert.Contains(t, metrics, `delayd_broker_up{broker="devbroker",cluster="sh"} 0`)
	assert.Regexp(t, `delayd_broker_failures_total{broker="devbroker",cluster="sh"} [1-9]`, metrics)
}

func TestANodeRunsTheMirrorsOfItsFile(t *testing.T) {
	broker := serveBroker(t)
	settings, _ := settingsOn(t, accept)
	settings.Webhook.URL, settings.RocketMQ.NameServers = "", []string{broker.addr}
	applyFile(t, &settings, "mirrors: [{group: copy, from: orders, to: later, delay: 10ms, from-start: true}]")
	node := start(t, settings)
	node.submit(t, "o1", "orders")
	require.Eventually(t, func() bool { return len(broker.Messages("later")) == 1 }, patience, 5*time.Millisecond)
	assert.Contains(t, node.metrics(t), `delayd_consumer_delay_seconds{cluster="rocketmq",group="copy"} 0.01`)
}

func applyFile(t *testing.T, settings *config.Server, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "delayd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	require.NoError(t, settings.ApplyFile(pflag.NewFlagSet("", pflag.ContinueOnError), path, nil))
}

func (r running) metrics(t *testing.T) string {
	t.Helper()
	response, err := http.Get("http://" + r.addr + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(metrics)
}
