//go:build integration

package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	dispatch "github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/scheduler"
)

const (
	topicQueues = 4
	// pullMessages is the most that the Go consumer will pull at once. The default of 32 doubles its cost.
	pullMessages = 1024
	// idProperty carries the workload's id in a message from a RocketMQ producer.
	idProperty = "BENCH_ID"
)

// A broker is a real RocketMQ with its store in memory.
type broker struct {
	*servers.Cluster
	topics int
}

func startBroker(tb testing.TB, version servers.Version, settings ...string) *broker {
	cluster := servers.NewCluster(tb, version)
	cluster.AddBroker(tb, "broker-a", append(settings, fmt.Sprint("maxTransferCountOnMessageInMemory=", pullMessages))...)
	return &broker{Cluster: cluster}
}

// withNewTopic returns the shape on an empty topic.
func (b *broker) withNewTopic(tb testing.TB, s shape) shape {
	b.topics++
	s.topic = fmt.Sprint(defaultTopic, "-", b.topics)
	b.CreateTopic(tb, s.topic, topicQueues)
	return s
}

// destination is delayd's way to the broker.
func (b *broker) destination(tb testing.TB) scheduler.Sender {
	cluster, err := dispatch.NewCluster(dispatch.ClusterOptions{NameServers: []string{b.NameServer}})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, cluster.Close()) })
	destination, err := dispatch.New(dispatch.Options{Clusters: []*dispatch.Cluster{cluster}})
	require.NoError(tb, err)
	return destination
}

// stored counts the messages that a consumer of the topic can see.
func (b *broker) stored(tb testing.TB, topic string) (count int) {
	for queue := range topicQueues {
		answer := b.Brokers[0].Call(tb, &protocol.Frame{
			Code: protocol.RequestMaxOffset, Fields: protocol.Fields{"topic": topic, "queueId": strconv.Itoa(queue)},
		})
		offset, err := strconv.Atoi(answer.Fields["offset"])
		require.NoError(tb, err)
		count += offset
	}
	return count
}

// An arrival says when a consumed message counts as having arrived.
type arrival func(*primitive.MessageExt) time.Time

func whenConsumed(*primitive.MessageExt) time.Time { return time.Now() }

// whenStored is right for a timer message too, which is stored anew when it is released.
func whenStored(m *primitive.MessageExt) time.Time { return time.UnixMilli(m.StoreTimestamp) }

// consume tells the inbox of all that is in the topic or comes to it, until the test ends.
func (b *broker) consume(tb testing.TB, topic string, to *inbox, at arrival) {
	c, err := rocketmq.NewPushConsumer(consumer.WithNameServer([]string{b.NameServer}),
		consumer.WithGroupName(topic), consumer.WithInstance("consumer-"+b.NameServer+topic),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		consumer.WithPullBatchSize(pullMessages), consumer.WithConsumeMessageBatchMaxSize(pullMessages))
	require.NoError(tb, err)
	require.NoError(tb, c.Subscribe(topic, consumer.MessageSelector{},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, m := range messages {
				to.receive(cmp.Or(m.GetProperty(idProperty), m.GetProperty("DELAYD_ID")), len(m.Body), at(m))
			}
			return consumer.ConsumeSuccess, nil
		}))
	require.NoError(tb, c.Start())
	tb.Cleanup(func() { assert.NoError(tb, c.Shutdown()) })
}
