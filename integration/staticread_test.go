//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/servers"
)

// readStaticTopic reads a static topic of four queues with tail, and as a group, which is how the relay
// and mirrors read. The queue 2 must have moved to another broker since its first message.
func readStaticTopic(t *testing.T, cluster *servers.Cluster, count int) {
	t.Helper()
	tailed := follow(t, cluster, staticTopic)
	g := &delayedGroup{TB: t, cluster: cluster, name: staticTopic}
	isFirstOfMoved := func(m *primitive.MessageExt) bool { return m.Queue.QueueId == 2 && m.QueueOffset == 0 }
	member := g.start(consumerdelay.Config{}, func(_ context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		if isFirstOfMoved(m) {
			return consumer.ConsumeRetryLater
		}
		return consumer.ConsumeSuccess
	}, consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset), consumer.WithMaxReconsumeTimes(0))
	assert.Zero(t, g.await(count, 0), "repeats")
	waitFor(t, "the tail", func() bool { return len(tailed()) >= count })
	assert.Len(t, tailed(), count)

	// Only the queue's first host can take that message back.
	deadLetters := follow(t, cluster, protocol.DeadLetterPrefix+g.name)
	waitFor(t, "the dead letter", func() bool { return len(deadLetters()) > 0 })
	assert.Equal(t, tailed()[slices.IndexFunc(tailed(), isFirstOfMoved)].MsgId, deadLetters()[0].MsgId)

	assert.NoError(t, member.Shutdown())
	var lags []int
	for _, q := range g.show().Queues {
		lags = append(lags, q.Lag)
	}
	assert.Equal(t, "[0 0 0 0]", fmt.Sprint(lags), "every queue's offset is saved")
}
