//go:build integration

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// producerQueue is a RocketMQ producer of one topic. Its name server decides who holds its delayed
// messages: the broker's timer, or delayd's gateway.
type producerQueue struct {
	tb       testing.TB
	broker   *broker
	topic    string
	producer rocketmq.Producer
	sent     int
}

func openProducer(tb testing.TB, b *broker, nameServer, topic string) queue {
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{nameServer}), producer.WithGroupName(topic),
		producer.WithInstanceName("producer-"+nameServer+topic), producer.WithRetry(0), producer.WithSendMsgTimeout(patience))
	require.NoError(tb, err)
	require.NoError(tb, p.Start())
	tb.Cleanup(func() { assert.NoError(tb, p.Shutdown()) })
	return &producerQueue{tb: tb, broker: b, topic: topic, producer: p}
}

func (q *producerQueue) submitEach(w workload) time.Duration {
	return q.sendEach(w, func(m *primitive.Message, i int) { m.WithDelayTimestamp(w.due(i)) })
}

// sendPlain sends the messages with no delay.
func (q *producerQueue) sendPlain(w workload) time.Duration {
	return q.sendEach(w, func(*primitive.Message, int) {})
}

func (q *producerQueue) sendEach(w workload, complete func(m *primitive.Message, i int)) time.Duration {
	q.sent += w.count
	ctx := q.tb.Context()
	return w.eachAlone(q.tb, func(i int) error {
		m := primitive.NewMessage(w.topic, w.payload(i))
		m.WithProperty(idProperty, w.id(i))
		complete(m, i)
		result, err := q.producer.SendSync(ctx, m)
		if err == nil && result.Status != primitive.SendOK {
			err = fmt.Errorf("the broker answered %s", result)
		}
		return err
	})
}

// waiting can't tell a repeat from another message, but the inbox can.
func (q *producerQueue) waiting() int { return max(q.sent-q.broker.stored(q.tb, q.topic), 0) }
