//go:build integration

package gateway_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// goClient is rocketmq-client-go's producer and push consumer, whose name server is the gateway.
type goClient struct {
	rocketmq.Producer
	topic    string
	arrivals sync.Map // from a message's tag to its brokertest.Arrival
}

func startGoClient(t *testing.T, d *deployment) *goClient {
	t.Helper()
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{d.node.Gateway}),
		producer.WithGroupName(d.topic), producer.WithInstanceName(d.topic), producer.WithSendMsgTimeout(time.Minute))
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { assert.NoError(t, p.Shutdown()) })
	c := &goClient{Producer: p, topic: d.topic}
	brokertest.Consume(t, d.node.Gateway, d.topic, func(a brokertest.Arrival) { c.arrivals.Store(a.GetTags(), a) })
	return c
}

// message returns one whose tag is also its body, with properties given as names and values in turn.
func (c *goClient) message(tag string, properties ...string) *primitive.Message {
	m := primitive.NewMessage(c.topic, []byte(tag)).WithTag(tag)
	for i := 0; i < len(properties); i += 2 {
		m.WithProperty(properties[i], properties[i+1])
	}
	return m
}

func (c *goClient) send(t *testing.T, messages ...*primitive.Message) *primitive.SendResult {
	t.Helper()
	result, err := c.SendSync(t.Context(), messages...)
	require.NoError(t, err)
	require.Equal(t, primitive.SendOK, result.Status)
	return result
}

func (c *goClient) await(t *testing.T, tag string) (arrival brokertest.Arrival) {
	t.Helper()
	servers.WaitFor(t, tag, func() (arrived bool) {
		stored, _ := c.arrivals.Load(tag)
		arrival, arrived = stored.(brokertest.Arrival)
		return arrived
	})
	return arrival
}

// awaitHeld waits for a message, and asserts that delayd held it, at least until the given time.
func (c *goClient) awaitHeld(t *testing.T, tag string, due time.Time) brokertest.Arrival {
	t.Helper()
	arrival := c.await(t, tag)
	assert.NotEmpty(t, arrival.GetProperty(message.PropertyDueMs), "%s didn't come from delayd", tag)
	assert.GreaterOrEqual(t, arrival.StoreTimestamp, due.UnixMilli(), "%s is early", tag)
	return arrival
}

func TestTheGoClientNeedsOnlyTheGatewaysAddress(t *testing.T) {
	t.Parallel()
	d := deploy(t, servers.V5, "go")
	c := startGoClient(t, d)

	t.Run("a plain send", func(t *testing.T) {
		sent := c.send(t, c.message("plain"))
		got := c.await(t, "plain")
		assert.Equal(t, sent.OffsetMsgID, got.OffsetMsgId)
	})

	t.Run("the consumer sees what the producer sent", func(t *testing.T) {
		body := strings.Repeat("long enough to be compressed ", 1000)
		m := c.message("level", "note", "订单超时").WithKeys([]string{"a", "b"}).WithDelayTimeLevel(1)
		m.Body, m.Flag = []byte(body), -7
		due := time.Now().Add(time.Second)
		sent := c.send(t, m)

		got := c.awaitHeld(t, "level", due)
		assert.Equal(t, []string{sent.MsgID, "a b", "订单超时", body},
			[]string{got.MsgId, strings.TrimSpace(got.GetKeys()), got.GetProperty("note"), string(got.Body)})
		assert.EqualValues(t, -7, got.Flag)
		assert.Equal(t, sent.MessageQueue.QueueId, got.Queue.QueueId)
	})

	t.Run("asynchronous, one-way and batch sends", func(t *testing.T) {
		due := time.Now().Add(time.Second)
		timer := []string{"TIMER_DELIVER_MS", strconv.FormatInt(due.UnixMilli(), 10)}
		answer := make(chan error, 1)
		require.NoError(t, c.SendAsync(t.Context(), func(_ context.Context, _ *primitive.SendResult, err error) { answer <- err }, c.message("async", timer...)))
		require.NoError(t, <-answer)
		require.NoError(t, c.SendOneWay(t.Context(), c.message("one-way", timer...)))
		c.send(t, c.message("first", timer...), c.message("second").WithDelayTimeLevel(1)) // A broker would deliver both at once.

		for _, tag := range []string{"async", "one-way", "first", "second"} {
			c.awaitHeld(t, tag, due)
		}
	})

	t.Run("an id of the user's own is rescheduled, replaced and cancelled", func(t *testing.T) {
		c.send(t, c.message("draft", "DELAYD_ID", "order-1", "DELAYD_DELAY", "1h"))

		later := time.Now().Add(48 * time.Hour).Truncate(time.Second)
		c.send(t, c.message("postpone", "DELAYD_RESCHEDULE", "order-1", "DELAYD_AT", later.Format(time.RFC3339)))
		assert.WithinDuration(t, later, d.status(t, "order-1").DueAt, 0)

		c.send(t, c.message("final", "DELAYD_REPLACE", "order-1", "DELAYD_DELAY", "1h"))
		assert.Equal(t, "final", string(d.status(t, "order-1").Body))

		c.send(t, c.message("cancel", "DELAYD_CANCEL", "order-1"))
		assert.Equal(t, message.Cancelled, d.status(t, "order-1").State)
	})
}
