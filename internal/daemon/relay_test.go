package daemon_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func withRelay(settings *config.Server) {
	settings.Relay.Inbox, settings.Relay.Topics, settings.Relay.Hold = "inbox", []string{"orders"}, time.Hour
}

// sendToInbox takes properties as name=value.
func sendToInbox(t *testing.T, broker string, queue int, properties ...string) {
	t.Helper()
	producer := remoting.Dialer{}.NewClient(broker)
	defer producer.Close()
	response, err := producer.Call(t.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: []byte("x"), Fields: protocol.Fields{
		"topic": "inbox", "queueId": strconv.Itoa(queue), "properties": strings.ReplaceAll(strings.Join(properties, "\x02"), "=", "\x01"),
	}})
	require.NoError(t, err)
	require.Zero(t, response.Code)
}

func inState(state message.State) func(message.Status) bool {
	return func(status message.Status) bool { return status.State == state }
}

func TestTheRelayWorksInDevAndCountsWhatItDoes(t *testing.T) {
	t.Parallel()
	dev := daemon.Dev{Settings: config.Defaults(), BrokerListen: "127.0.0.1:0", MaxHeapBytes: 1 << 40, Logger: quiet}
	dev.Settings.Listen = "127.0.0.1:0"
	withRelay(&dev.Settings)
	var broker string
	node := launch(t, func(ctx context.Context, ready func(string)) error {
		dev.Ready = func(api, addr string) { broker = addr; ready(api) }
		return dev.Run(ctx)
	})
	sendToInbox(t, broker, 0, "DELAYD_TOPIC=payroll", "DELAYD_DELAY=0s")
	sendToInbox(t, broker, 0, "DELAYD_TOPIC=orders", "DELAYD_DELAY=0s", "DELAYD_ID=a")
	node.await(t, "a", inState(message.Delivered))

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get("http://" + node.addr + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Contains(t, string(text), `delayd_relay_messages_total{outcome="invalid"} 1`)
		assert.Contains(t, string(text), "delayd_relay_holding 0")
		assert.Contains(t, string(text), `delayd_consumer_handled_total{cluster="rocketmq",group="inbox-relay"} 2`)
	}, patience, 10*time.Millisecond)
}

func TestAfterDowntimeOverdueMessagesWaitForTheCancelsInTheBacklog(t *testing.T) {
	t.Parallel()
	var readable atomic.Bool // queue 1, which has the cancels
	broker := devbroker.New(devbroker.Options{Intercept: func(request *protocol.Frame) *protocol.Frame {
		if request.Code == protocol.RequestPull && request.Fields["queueId"] == "1" && !readable.Load() {
			return &protocol.Frame{Code: protocol.CodeBusy}
		}
		return nil
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	settings, _ := settingsOn(t, accept)
	settings.RocketMQ.NameServers, settings.Webhook.Topics = []string{listener.Addr().String()}, []string{"*"}
	withRelay(&settings)

	// One message was in Redis before the downtime, and the others are in the inbox.
	redis, err := daemon.Connect(t.Context(), settings.Redis)
	require.NoError(t, err)
	defer redis.Close()
	messages, err := whole.Open(t.Context(), redis, settings.StoreOptions())
	require.NoError(t, err)
	require.NoError(t, messages.Submit(t.Context(), message.Message{ID: "stored", Topic: "orders", Due: message.After(0)})[0].Err)
	for _, id := range []string{"unread", "wanted"} {
		sendToInbox(t, settings.RocketMQ.NameServers[0], 0, "DELAYD_TOPIC=orders", "DELAYD_DELAY=0s", "DELAYD_ID="+id)
	}
	sendToInbox(t, settings.RocketMQ.NameServers[0], 1, "DELAYD_CANCEL=stored")
	sendToInbox(t, settings.RocketMQ.NameServers[0], 1, "DELAYD_CANCEL=unread")

	node := start(t, settings)
	node.await(t, "wanted", func(message.Status) bool { return true })
	for _, id := range []string{"stored", "unread"} { // The same key is on the same shard, so each has had its turn.
		_, err := node.Submit(t.Context(), message.Message{ID: "beside-" + id, OrderKey: id, Topic: "mail", Due: message.After(0)})
		require.NoError(t, err)
		node.await(t, "beside-"+id, inState(message.Delivered))
	}
	readable.Store(true)
	node.await(t, "wanted", inState(message.Delivered))
	for _, id := range []string{"stored", "unread"} {
		status, err := node.Get(t.Context(), message.ByID(id))
		require.NoError(t, err)
		assert.Equal(t, message.Cancelled, status.State, id)
	}
}
