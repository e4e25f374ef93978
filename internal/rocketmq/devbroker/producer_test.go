package devbroker

import (
	"context"
	"crypto/rand"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestSinglesBatchesAndCompressedBodiesAreStoredAsSent(t *testing.T) {
	t.Parallel()
	b, address := serve(t, Options{Queues: 1})
	p := newProducer(t, address)
	long := strings.Repeat("compressible ", 1<<19) // over the limit until it is compressed
	member := text("\x00\xff").WithTag("paid")
	member.WithProperty("city", "杭州")

	single := send(t, p, text("single"))
	batch := send(t, p, member, text(""))
	send(t, p, text(long))

	held := b.Messages("orders")
	require.Equal(t, []string{"single", "\x00\xff", "", long}, bodies(held))
	assert.Equal(t, single.MsgID, held[0].Properties["UNIQ_KEY"])
	assert.Equal(t, map[string]string{"TAGS": "paid", "city": "杭州"}, held[1].Properties)
	assert.EqualValues(t, 1, batch.QueueOffset)
	assert.EqualValues(t, 3, held[3].Offset)
}

func TestSizeLimitsAndCodesAreThoseOfARealBroker(t *testing.T) {
	t.Parallel()
	b, address := serve(t, Options{})
	p := newProducer(t, address, producer.WithCompressMsgBodyOverHowmuch(protocol.MaxFrameBytes))
	sized := func(n int) *primitive.Message { return text(strings.Repeat("x", n)) }
	wordy := text("x")
	wordy.WithProperty("p", strings.Repeat("x", 1<<15))
	const halfBatch = 2<<20 - 22

	for name, c := range map[string]struct {
		batch []*primitive.Message
		want  string
	}{
		"long body":       {[]*primitive.Message{sized(4<<20 + 1)}, "CODE: 13,"},
		"long properties": {[]*primitive.Message{wordy}, "CODE: 13,"},
		"long batch":      {[]*primitive.Message{sized(halfBatch), sized(halfBatch + 1)}, "CODE: 1,"},
		"empty body":      {[]*primitive.Message{sized(0)}, "CODE: 1,"},
	} {
		_, err := p.SendSync(t.Context(), c.batch...)
		require.ErrorContains(t, err, c.want, name)
	}
	require.Empty(t, b.Messages("orders"))

	send(t, p, sized(4<<20))
	send(t, p, sized(halfBatch), sized(halfBatch))
	assert.Len(t, b.Messages("orders"), 3)
}

func TestAFaultDecidesTheAnswerAndWhetherTheSendIsStored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault   Fault
		wantErr string
	}{
		"code":           {Fault{Code: 2}, "CODE: 2,"},
		"code and store": {Fault{Code: 1, Store: true}, "CODE: 1,"},
		"hang and store": {Fault{Hang: true, Store: true}, "timeout"},
		"cut":            {Fault{Cut: true}, "timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seen := make(chan []Message, 1)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			b := New(Options{OnSend: func(_ context.Context, batch []Message) Fault {
				seen <- batch
				return c.fault
			}})
			stop := serveOn(t, b, listener)
			timeout := patience
			if c.wantErr == "timeout" {
				timeout = 2 * time.Second
			}
			p := newProducer(t, listener.Addr().String(), producer.WithSendMsgTimeout(timeout))

			_, err = p.SendSync(t.Context(), text("a"), text("b"))

			require.ErrorContains(t, err, c.wantErr)
			assert.Equal(t, []string{"a", "b"}, bodies(receive(t, seen)))
			stop()
			assert.Equal(t, c.fault.Store, len(b.Messages("orders")) == 2)
		})
	}
}

func TestWithoutAutoCreationATopicMustBeCreatedFirst(t *testing.T) {
	t.Parallel()
	b, address := serve(t, Options{NoAutoCreate: true})
	p := newProducer(t, address)

	_, err := p.SendSync(t.Context(), text("early"))
	require.ErrorContains(t, err, "route info not found")

	require.NoError(t, b.CreateTopic("orders", 2))
	send(t, p, text("in time"))
	assert.Equal(t, []string{"in time"}, bodies(b.Messages("orders")))
}

func TestAnAdminCreatesListsAndInspectsTopics(t *testing.T) {
	t.Parallel()
	_, address := serve(t, Options{NoAutoCreate: true, Name: "hz@a"})
	a, err := admin.NewAdmin(admin.WithResolver(primitive.NewPassthroughResolver([]string{address})))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, a.Close()) })
	topic := rand.Text()

	require.NoError(t, a.CreateTopic(t.Context(),
		admin.WithTopicCreate(topic), admin.WithBrokerAddrCreate(address), admin.WithWriteQueueNums(2)))

	list, err := a.FetchAllTopicList(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{topic}, list.TopicList)
	queues, err := a.FetchPublishMessageQueues(t.Context(), topic)
	require.NoError(t, err)
	assert.Equal(t, []*primitive.MessageQueue{
		{Topic: topic, BrokerName: "hz@a", QueueId: 0},
		{Topic: topic, BrokerName: "hz@a", QueueId: 1},
	}, queues)
}
