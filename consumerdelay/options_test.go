package consumerdelay_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
)

var _ rocketmq.PushConsumer = (*consumerdelay.Consumer)(nil)

func TestAnOptionThatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for name, option := range map[string]consumer.Option{
		"WithConsumerModel":        consumer.WithConsumerModel(consumer.BroadCasting),
		"WithAutoCommit":           consumer.WithAutoCommit(false),
		"WithVIPChannel":           consumer.WithVIPChannel(true),
		"WithRemotingTimeout":      consumer.WithRemotingTimeout(time.Second, 0, 0),
		"WithGroupName":            consumer.WithGroupName("two words"),
		"WithConsumeFromWhere":     consumer.WithConsumeFromWhere(7),
		"WithConsumeTimestamp":     consumer.WithConsumeTimestamp("2026-12-31"),
		"WithConsumeGoroutineNums": consumer.WithConsumeGoroutineNums(-1),
		"WithPullBatchSize":        consumer.WithPullBatchSize(5000),
		"WithMaxReconsumeTimes":    consumer.WithMaxReconsumeTimes(-2),
	} {
		_, err := consumerdelay.New(time.Second, consumer.WithGroupName(group), option)
		assert.ErrorContains(t, err, "consumer."+name)
	}
	_, err := consumerdelay.New(time.Second)
	assert.ErrorContains(t, err, "consumer.WithGroupName is needed")
}

// If this fails, the library has a new option: honour it, or refuse it by name.
func TestTheLibraryHasNoOptionThatWeHaveNotSeen(t *testing.T) {
	assert.Len(t, reflect.VisibleFields(reflect.TypeFor[consumer.Option]().In(0).Elem()), 41)
}

func TestStartNamesWhatIsMissingAndCanBeCalledAgain(t *testing.T) {
	t.Setenv("NAMESRV_ADDR", "")
	c, err := consumerdelay.New(0, consumer.WithGroupName(group))
	require.NoError(t, err)
	assert.ErrorContains(t, c.Start(), "give consumer.WithNameServer")
	require.NoError(t, c.Shutdown())
	assert.ErrorContains(t, c.Start(), "has been shut down")

	inWorldWith(t, devbroker.Options{NoAutoCreate: true}, func(w *world) {
		m := w.newMember("A", delayed(0), consumer.WithNameServer([]string{"http://" + address}))
		assert.ErrorContains(w, m.Subscribe("a.b", consumer.MessageSelector{}, retryLater), "no topic can be named")
		require.NoError(w, m.Subscribe(topic, consumer.MessageSelector{}, w.noting("A", nil)))
		assert.ErrorContains(w, m.Start(), `the topic "orders" does not exist`)
		require.NoError(w, w.broker.CreateTopic(topic, 1))
		w.send(0, 1)
		require.NoError(w, m.Start())
		w.requireEachOnce(1)
	})
}

func TestAHandlerGetsWhatThePushConsumerWouldGiveIt(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var limited string
		w.start("A", delayed(0), func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
			about, _ := primitive.GetConsumerCtx(ctx)
			assert.Equal(w, []any{group, w.queue(0), messages}, []any{about.ConsumerGroup, *about.MQ, about.Msgs})
			assert.EqualValues(w, primitive.ConsumerPush, primitive.GetMethod(ctx))
			assert.Equal(w, w.queue(0), *messages[0].Queue)
			deadline, _ := ctx.Deadline()
			assert.Equal(w, time.Minute, time.Until(deadline))
			return consumer.ConsumeSuccess, nil
		}, consumer.WithConsumeTimeout(time.Minute), consumer.WithLimiter(func(topic string) { limited = topic }))
		w.requireEachOnce(1)
		assert.Equal(w, topic, limited)
	})
}

func TestANamespacePrefixesTheGroupAndItsTopics(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		m := w.start("A", delayed(0), nil, consumer.WithNamespace("shop"))
		assert.Equal(w, map[string]int64{"shop%orders": 0, "%RETRY%shop%audit": 0}, m.GetOffsetDiffMap())
	})
}

func TestTheLibrarysLimitsAreHonoured(t *testing.T) {
	for name, test := range map[string]struct {
		options []consumer.Option
		handle  handler
		want    int
	}{
		"goroutines":    {[]consumer.Option{consumer.WithConsumeGoroutineNums(3)}, untilCancelled, 3},
		"for the topic": {[]consumer.Option{consumer.WithPullThresholdForTopic(8)}, untilCancelled, 4}, // half is the retry queue's
		"for a queue":   {[]consumer.Option{consumer.WithPullThresholdForQueue(5)}, untilCancelled, 5},
		"a rate":        {[]consumer.Option{consumer.WithConsumeTPS(2)}, nil, 21},
		"an interval":   {[]consumer.Option{consumer.WithPullInterval(3 * time.Second), consumer.WithPullBatchSize(2)}, nil, 6},
		"a span":        {[]consumer.Option{consumer.WithConsumeConcurrentlyMaxSpan(9), consumer.WithPullBatchSize(2)}, when("0/0", untilCancelled), 10},
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 100)
			w.pass(time.Second)
			w.start("A", delayed(2*time.Second), test.handle, test.options...)
			w.pass(11 * time.Second)
			assert.Len(w, w.seen(), test.want, name)
		})
	}
}
