package delayproducer_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/message"
)

// consume returns a function that waits for the topic's next message.
func consume(t *testing.T, topic string) func() brokertest.Arrival {
	t.Helper()
	arrivals := make(chan brokertest.Arrival, 100)
	brokertest.Consume(t, dev.NameServer, topic, func(a brokertest.Arrival) { arrivals <- a })
	return func() (a brokertest.Arrival) {
		select {
		case a = <-arrivals:
		case <-time.After(patience):
			t.Fatal("no message came")
		}
		return a
	}
}

func TestAConsumerGetsWhatWasSentAndCanSendItAgain(t *testing.T) {
	topic := "carry-" + message.NewID()
	next := consume(t, topic)
	p, delayd := start()
	m := newMessage(topic, "\xff\x00", "TIMER_DELAY_MS", "20", "TAGS", "close", "KEYS", "a  b ", "SHARDING_KEY", "buyer-7", "shop", "店")
	before := m.GetProperties()
	result := must(p.SendSync(t.Context(), m))
	assert.Equal(t, before, m.GetProperties())

	// The second round is a consumer's retry, which must not pass for a duplicate.
	for range 2 {
		status := must(delayd.Get(t.Context(), message.ByID(delayproducer.ID(result))))
		assert.Equal(t, "buyer-7", status.OrderKey)
		assert.Equal(t, 20*time.Millisecond, status.DueAt.Sub(status.CreatedAt).Truncate(10*time.Millisecond))
		got := next()
		assert.Equal(t,
			[]string{result.MsgID, status.ID, "\xff\x00", "close", "a b", "buyer-7", "店", ""},
			[]string{
				got.MsgId, got.GetProperty(message.PropertyID), string(got.Body), got.GetTags(), strings.TrimSpace(got.GetKeys()),
				got.GetShardingKey(), got.GetProperty("shop"), got.GetProperty("TIMER_DELAY_MS"),
			})
		got.WithProperty("TIMER_DELAY_MS", "20")
		result = must(p.SendSync(t.Context(), &got.Message))
		require.NotEqual(t, got.MsgId, result.MsgID)
	}
}

func TestEveryKindOfSendReachesTheTopicInItsNamespace(t *testing.T) {
	topic := "kinds-" + message.NewID()
	next := consume(t, "eu%"+topic)
	p, _ := start(producer.WithNamespace("eu"))
	now := func(body string) *primitive.Message { return newMessage(topic, "now "+body) }
	later := func(body string) *primitive.Message { return newMessage(topic, "later "+body, "TIMER_DELAY_MS", "1") }
	want := []string{}
	for kind, send := range map[string]func(...*primitive.Message) error{
		"sync": func(messages ...*primitive.Message) error {
			_, err := p.SendSync(t.Context(), messages...)
			return err
		},
		"async": func(messages ...*primitive.Message) error {
			return p.SendAsync(t.Context(), func(_ context.Context, _ *primitive.SendResult, err error) { assert.NoError(t, err) }, messages...)
		},
		"one way": func(messages ...*primitive.Message) error { return p.SendOneWay(t.Context(), messages...) },
	} {
		for _, batch := range [][]*primitive.Message{
			{now(kind)},
			{later(kind)},
			{now(kind + " batch 1"), now(kind + " batch 2")},
			{later(kind + " batch 1"), later(kind + " batch 2")},
			{now(kind + " mixed"), later(kind + " mixed")},
		} {
			require.NoError(t, send(batch...))
			for _, m := range batch {
				want = append(want, string(m.Body))
			}
		}
	}
	var got []string
	for range want {
		a := next()
		assert.Equal(t, strings.HasPrefix(string(a.Body), "later"), a.GetProperty(message.PropertyID) != "", "%s", a.Body)
		got = append(got, string(a.Body))
	}
	assert.ElementsMatch(t, want, got)
}

func TestAChosenIDIsScheduledOnceAndCancels(t *testing.T) {
	p, delayd := start()
	id := "50%, off " + message.NewID()
	first := must(p.SendSync(t.Context(), delayproducer.WithID(delayed("a"), id)))
	again := must(p.SendSync(t.Context(), delayproducer.WithID(delayed("a"), id)))
	assert.Equal(t, first, again)
	assert.Equal(t, []string{id}, delayproducer.IDs(again))

	_, err := p.SendSync(t.Context(), delayproducer.WithID(delayed("b"), id))
	assert.ErrorIs(t, err, message.ErrConflict)
	assert.Equal(t, message.Cancelled, must(delayd.Cancel(t.Context(), message.ByID(id), message.CancelOptions{})).State)
}

func TestOtherProducersTakeTheNamespaceFromTheOptions(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{Namespace: "eu"})
	m := delayed("a")
	require.NoError(t, p.SendOneWay(t.Context(), m))
	assert.Equal(t, "eu%orders", f.stored[0].Topic)
	assert.Equal(t, "orders", m.Topic)
}

func TestARequestKeepsItsDelayOnTheBroker(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	must(p.Request(t.Context(), time.Second, delayed("a")))
	assert.Empty(t, f.stored)
	assert.Equal(t, "16", f.sent[0].GetProperty("DELAY"))
}

func TestAConsumerCanSendAMessageBackUnderItsIDWithTheSameDelay(t *testing.T) {
	topic := "back-" + message.NewID()
	next := consume(t, topic)
	p, _ := start()
	m := newMessage(topic, "hi", "TAGS", "订单超时", "TTL", "60")
	m.Flag = -7
	seen := map[string]bool{}
	for range 4 {
		m.WithProperty("TIMER_DELAY_MS", "1")
		result := must(p.SendSync(t.Context(), delayproducer.WithID(m, "4711")))
		assert.Equal(t, result.MsgID, must(p.SendSync(t.Context(), m)).MsgID, "a retry")
		got := next()
		require.False(t, seen[got.MsgId])
		assert.Equal(t, []string{"4711", "订单超时", "60"}, []string{got.GetProperty(message.PropertyID), got.GetTags(), got.GetProperty("TTL")})
		assert.EqualValues(t, -7, got.Flag)
		seen[got.MsgId], m = true, &got.Message
	}
}

func TestAChosenIDBelongsToItsTopicAndIsFreeOnceCancelled(t *testing.T) {
	p, delayd := start()
	id, remind, closing := message.NewID(), "remind-"+message.NewID(), "close-"+message.NewID()
	next := consume(t, closing)
	send := func(topic, delayMs string) error {
		return p.SendOneWay(t.Context(), delayproducer.WithID(newMessage(topic, "hi", "TIMER_DELAY_MS", delayMs), id))
	}
	require.NoError(t, send(remind, "3600000"))
	require.NoError(t, send(closing, "3600000"))
	require.ErrorIs(t, send(closing, "259200000"), message.ErrConflict)

	must(delayd.Cancel(t.Context(), message.Ref{ID: id, Topic: closing}, message.CancelOptions{}))
	require.NoError(t, send(closing, "1"))
	assert.Equal(t, id, next().GetProperty(message.PropertyID))
	assert.Equal(t, message.Scheduled, must(delayd.Get(t.Context(), message.Ref{ID: id, Topic: remind})).State)
}
