package brokertest

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"
)

// Arrival is a message as a consumer got it.
type Arrival struct {
	*primitive.MessageExt
	// At is when the consumer's handler was called.
	At time.Time
}

// Consume reads a topic, which must exist, from its start until the test ends,
// with an ordinary push consumer in a new group. It calls handle for one
// message at a time, and for each queue's messages in their order.
func Consume(tb testing.TB, nameServer, topic string, handle func(Arrival)) {
	tb.Helper()
	name := "reader-" + rand.Text()
	c, err := consumer.NewPushConsumer(
		consumer.WithNameServer([]string{nameServer}),
		consumer.WithGroupName(name),
		consumer.WithInstance(name),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		consumer.WithConsumeGoroutineNums(1),
		consumer.WithConsumeMessageBatchMaxSize(32),
		// The library's flow control has a data race, so stay clear of it.
		consumer.WithConsumeConcurrentlyMaxSpan(65535),
	)
	require.NoError(tb, err)

	var (
		mu    sync.Mutex
		ended bool
	)
	receive := func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		now := time.Now()
		mu.Lock()
		defer mu.Unlock()
		for _, m := range messages {
			if !ended {
				handle(Arrival{MessageExt: m, At: now})
			}
		}
		return consumer.ConsumeSuccess, nil
	}
	require.NoError(tb, c.Subscribe(topic, consumer.MessageSelector{}, receive))
	require.NoError(tb, c.Start())
	tb.Cleanup(func() {
		// Shutdown races with the library's own goroutines, and can make them panic.
		c.Suspend()
		mu.Lock()
		defer mu.Unlock()
		ended = true
	})
}
