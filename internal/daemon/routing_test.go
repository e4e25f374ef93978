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

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/devbroker"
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
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	t.Cleanup(serving.Wait)
	return servedBroker{broker, listener.Addr().String(), func() {
		cancel()
		serving.Wait()
	}}
}

func TestTheFilesRoutesDecideWhereAMessageLands(t *testing.T) {
	hz, sh := serveBroker(t), serveBroker(t)
	settings, redis := settingsOn(t, accept)
	path := filepath.Join(t.TempDir(), "delayd.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
clusters:
  hz: {name-servers: %q, room: hz}
  sh: {name-servers: %q, room: sh}
routes:
  - {topics: keyed, to: [sh, hz], selector: rendezvous, balance: listed, on-failure: move}
  - {topics: "plain-*", to: [hz, sh]}
`, hz.addr, sh.addr), 0o600))
	require.NoError(t, settings.ApplyFile(pflag.NewFlagSet("", pflag.ContinueOnError), path))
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

	response, err := http.Get("http://" + node.addr + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(metrics), `delayd_broker_up{broker="devbroker",cluster="hz"} 1`)
	assert.Contains(t, string(metrics), `delayd_broker_up{broker="devbroker",cluster="sh"} 0`)
	assert.Regexp(t, `delayd_broker_failures_total{broker="devbroker",cluster="sh"} [1-9]`, string(metrics))
}
