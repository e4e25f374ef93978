// The client's consumers have data races of their own, in Shutdown and in orderly
// consumption. The protocol tests put the same broker code under the race detector.

//go:build !race

package devbroker

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func consumerOptions(address string, more ...consumer.Option) []consumer.Option {
	return append([]consumer.Option{
		consumer.WithNameServer([]string{address}),
		consumer.WithGroupName("billing"),
		consumer.WithInstance(rand.Text()),
	}, more...)
}

// A pushed describes a push consumer of the topic "orders".
type pushed struct {
	filter  string
	fails   bool // asks for every message again, at the shortest delay
	options []consumer.Option
}

// start returns what the consumer is handed, and a function that shuts it down early.
func (p pushed) start(t *testing.T, address string) (handed <-chan *primitive.MessageExt, stop func()) {
	t.Helper()
	c, err := consumer.NewPushConsumer(consumerOptions(address, p.options...)...)
	require.NoError(t, err)
	got := make(chan *primitive.MessageExt, 1000)
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: p.filter}
	require.NoError(t, c.Subscribe("orders", selector, func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range batch {
			got <- &primitive.MessageExt{
				Message: primitive.Message{Topic: m.Topic, Body: m.Body, Queue: m.Queue},
				MsgId:   m.MsgId, ReconsumeTimes: m.ReconsumeTimes,
			}
		}
		if settings, ok := primitive.GetConcurrentlyCtx(ctx); ok && p.fails {
			settings.DelayLevelWhenNextConsume = 1
			return consumer.ConsumeRetryLater, nil
		}
		return consumer.ConsumeSuccess, nil
	}))
	require.NoError(t, c.Start())
	stop = func() { assert.NoError(t, c.Shutdown()) }
	t.Cleanup(stop)
	return got, stop
}

func receiveBodies(t *testing.T, from <-chan *primitive.MessageExt, count int) []string {
	t.Helper()
	var all []string
	for range count {
		all = append(all, string(receive(t, from).Body))
	}
	return all
}

func TestAPushConsumerThatStartsFirstGetsEveryKindOfSend(t *testing.T) {
	t.Parallel()
	_, address := serve(t, Options{})
	got, _ := pushed{}.start(t, address)
	p := newProducer(t, address)
	long := strings.Repeat("compressible ", 1000)

	result := send(t, p, text("single"))
	assert.Equal(t, result.MsgID, receive(t, got).MsgId)

	send(t, p, text("a"), text("\x00\xff"))
	send(t, p, text(long))
	assert.ElementsMatch(t, []string{"a", "\x00\xff", long}, receiveBodies(t, got, 3))
}

func TestAnOrderlyConsumerGetsItsTagsInOrder(t *testing.T) {
	t.Parallel()
	_, address := serve(t, Options{Queues: 1})
	p := newProducer(t, address)
	var want []string
	for i := range 100 {
		body := strconv.Itoa(i)
		send(t, p, text("unwanted").WithTag("new"), text(body).WithTag([]string{"paid", "sent"}[i%2]))
		want = append(want, body)
	}

	got, _ := pushed{filter: "paid || sent", options: []consumer.Option{consumer.WithConsumerOrder(true)}}.start(t, address)

	assert.Equal(t, want, receiveBodies(t, got, len(want)))
}

func TestAFailedMessageIsRetriedAndThenADeadLetter(t *testing.T) {
	t.Parallel()
	b, address := serve(t, Options{})
	got, _ := pushed{fails: true, options: []consumer.Option{consumer.WithMaxReconsumeTimes(2)}}.start(t, address)

	result := send(t, newProducer(t, address), text("poison"))

	for try := range 3 {
		m := receive(t, got)
		assert.EqualValues(t, try, m.ReconsumeTimes)
		assert.Equal(t, "orders", m.Topic)
		assert.Equal(t, result.MsgID, m.MsgId)
	}
	eventually(t, func() bool { return len(b.Messages("%DLQ%billing")) > 0 })
	assert.Equal(t, []string{"poison"}, bodies(b.Messages("%DLQ%billing")))
	assert.Len(t, b.Messages("%RETRY%billing"), 2)
}

func TestAGroupSharesItsQueuesAndTakesOverFromAMemberThatLeaves(t *testing.T) {
	t.Parallel()
	_, address := serve(t, Options{Queues: 2})
	p := newProducer(t, address)
	shares := make(chan int, 1000)
	reporting := consumer.WithStrategy(func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		share := consumer.AllocateByAveragely(group, self, queues, members)
		if len(queues) > 0 && queues[0].Topic == "orders" {
			shares <- len(share)
		}
		return share
	})
	awaitShare := func(want int) {
		for receive(t, shares) != want {
			continue
		}
	}
	stayer, _ := pushed{options: []consumer.Option{reporting}}.start(t, address)
	awaitShare(2)

	leaver, leave := pushed{}.start(t, address)
	awaitShare(1)
	send(t, p, text("a")) // the producer takes the queues in turn
	send(t, p, text("b"))
	left := receive(t, leaver)
	for receive(t, stayer).Queue.QueueId == left.Queue.QueueId {
		continue // it may still have been pulling the queue that it gave up
	}

	leave()
	awaitShare(2)
	send(t, p, text("c"))
	send(t, p, text("d"))
	for seen := []string{}; !slices.Contains(seen, "c") || !slices.Contains(seen, "d"); {
		seen = append(seen, receiveBodies(t, stayer, 1)...)
	}
}

func TestAPullConsumerPollsAndSavesItsOffset(t *testing.T) {
	t.Parallel()
	_, address := serve(t, Options{Queues: 1})
	send(t, newProducer(t, address), text("a"), text("b"), text("c"))
	c, err := consumer.NewPullConsumer(consumerOptions(address, consumer.WithPullBatchSize(32))...)
	require.NoError(t, err)
	require.NoError(t, c.Subscribe("orders", consumer.MessageSelector{}))
	require.NoError(t, c.Start())
	t.Cleanup(func() { assert.NoError(t, c.Shutdown()) })

	polled, err := c.Poll(t.Context(), patience)
	require.NoError(t, err)
	require.Len(t, polled.GetMsgList(), 3)
	assert.Equal(t, "c", string(polled.GetMsgList()[2].Body))
	c.ACK(t.Context(), polled, consumer.ConsumeSuccess)
	require.NoError(t, c.PersistOffset(t.Context(), "orders"))

	asker := dial(t, address)
	eventually(t, func() bool { return asker.call(protocol.RequestSavedOffset, inOrders(nil), "").Fields["offset"] == "3" })
}
