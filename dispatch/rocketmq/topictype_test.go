package rocketmq_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

// startProxy starts a broker that checks each request against a topic type, as RocketMQ's proxy does.
// It also fails the test for a batch that a real broker would spoil by adding the request's properties.
func startProxy(t *testing.T, topicType func() string) *broker {
	return startBroker(t, devbroker.Options{Intercept: func(request *protocol.Frame) *protocol.Frame {
		if !protocol.IsSend(request.Code) {
			return nil
		}
		send, actual := protocol.DecodeSend(request), "NORMAL"
		if key := send.Properties.Get(convert.PropertyShardingKey); key != "" {
			actual = "FIFO"
			if send.Batch {
				members, err := protocol.DecodeBatch(send.Body)
				assert.NoError(t, err)
				for _, member := range members {
					assert.Equal(t, key, member.Properties.Get(convert.PropertyShardingKey))
					assert.Less(t, len(member.Properties)+len(send.Properties), protocol.MaxPropertyBytes)
				}
			}
		}
		if expected := topicType(); expected != actual {
			remark := "TopicMessageType validate failed, the expected type is " + expected + ", but actual type is " + actual
			return &protocol.Frame{Code: protocol.CodeIllegalMessage, Remark: remark}
		}
		return nil
	}})
}

func TestLearningATopicsTypeMovesNoKeyAndCountsNoFailure(t *testing.T) {
	t.Parallel()
	var topicType atomic.Value
	topicType.Store("NORMAL")
	var requests atomic.Int64
	f := startFleet(t)
	for _, name := range []string{hz, sh} {
		f.brokers[name] = startProxy(t, func() string {
			requests.Add(1)
			return fmt.Sprint(topicType.Load())
		})
		f.list(name, 2)
	}
	d, cluster := f.node(rocketmq.Options{Move: true})
	before := f.keyQueues(d)
	assert.NotContains(t, before, "waits")
	for _, next := range []string{"FIFO", "NORMAL"} {
		topicType.Store(next)
		assert.Equal(t, before, f.keyQueues(d), next)
		requests.Store(0)
		sendtest.Deliver(t, d, sendtest.Batch(topic, "k"))
		assert.EqualValues(t, 1, requests.Load(), "the type %s is remembered", next)
	}
	assert.Equal(t, []rocketmq.BrokerStats{{Name: hz, Up: true}, {Name: sh, Up: true}}, cluster.Stats().Brokers)
}

func TestALongShardingKeyIsNeverAddedToABatch(t *testing.T) {
	t.Parallel()
	batch := sendtest.Batch(topic, "k", "k")
	for i := range batch {
		batch[i].Properties = map[string]string{convert.PropertyShardingKey: strings.Repeat("k", 16<<10-20)}
	}
	sendtest.Deliver(t, connect(t, never, startProxy(t, func() string { return "FIFO" }).addr), batch)
}

func TestATypeThatKeepsChangingEndsTheAttempt(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	b := startProxy(t, func() string { return []string{"NORMAL", "FIFO"}[requests.Add(1)%2] })
	assertUnsent(t, sendtest.Send(t, connect(t, never, b.addr), sendtest.Batch(topic, "k"))[0], "the topic's type is NORMAL")
	assert.EqualValues(t, 2, requests.Load())
}
