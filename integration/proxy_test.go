//go:build integration

package integration_test

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// proxied is a node that delivers through RocketMQ's own proxy.
type proxied struct {
	*node
	cluster *servers.Cluster
}

// setType creates a topic with a type, or changes its type.
func (p proxied) setType(t *testing.T, topic, topicType string) {
	p.cluster.Brokers[0].Call(t, &protocol.Frame{Code: protocol.RequestCreateTopic, Fields: protocol.Fields{
		"topic": topic, "readQueueNums": "2", "writeQueueNums": "2", "perm": "6", "attributes": "+message.type=" + topicType,
		"defaultTopic": protocol.TemplateTopic, "topicFilterType": "SINGLE_TAG", "order": "false",
	}})
	p.cluster.AwaitRoute(t, topic, 2)
}

// consume returns a topic's first messages, read from the broker itself.
func (p proxied) consume(t *testing.T, topic string, count int) []brokertest.Arrival {
	var mu sync.Mutex
	var arrivals []brokertest.Arrival
	brokertest.Consume(t, p.cluster.NameServer, topic, func(a brokertest.Arrival) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, a)
	})
	waitFor(t, "the messages of "+topic, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(arrivals) >= count
	})
	return arrivals
}

// deliver sends runs of keyed and unkeyed messages to a new topic, and checks each key's order. The key
// "own" is also its messages' sharding key. It returns each message's sharding key, by its id.
func (p proxied) deliver(t *testing.T, topicType string) (sent []message.Message, shardingKeys map[string]string) {
	topic := "proxied-" + topicType
	p.setType(t, topic, topicType)
	sent = numbered(topic, 60, func(i int, m *message.Message) {
		if m.OrderKey = []string{"a", "订单", "", "own", "b"}[i/4%5]; m.OrderKey == "own" {
			m.Properties = map[string]string{convert.PropertyShardingKey: "own"}
		}
	})
	last := len(sent) - 1
	sent[last].OrderKey, sent[last].Properties = "own", map[string]string{convert.PropertyShardingKey: "own"}
	p.submit(sent[:last]...)
	p.consume(t, topic, last)
	p.submit(sent[last]) // It goes alone.

	want, got, keyOf := map[string][]string{}, map[string][]string{}, map[string]string{}
	for _, m := range sent {
		want[m.OrderKey], keyOf[m.ID] = append(want[m.OrderKey], m.ID), m.OrderKey
	}
	shardingKeys = map[string]string{}
	for _, a := range p.consume(t, topic, len(sent)) {
		id := a.GetProperty(message.PropertyID)
		got[keyOf[id]], shardingKeys[id] = append(got[keyOf[id]], id), a.GetProperty(convert.PropertyShardingKey)
	}
	assert.ElementsMatch(t, want[""], got[""])
	got[""] = want[""] // They have no order.
	assert.Equal(t, want, got)
	return sent, shardingKeys
}

func TestDeliveryThroughRocketMQsProxy(t *testing.T) {
	t.Parallel()
	cluster := servers.RocketMQ(t, servers.V5)
	proxy := servers.StartProxy(t, cluster.NameServer, map[string]any{
		"topicConfigCacheExpiredSeconds": 1, "topicConfigCacheRefreshSeconds": 1,
	})
	// The address is in the form that the Go client needs.
	flags := []string{"--redis", servers.Redis(t).URL, "--rocketmq", "http://" + strings.Replace(proxy.Addr, "127.0.0.1", "localhost", 1) + "/"}
	p := proxied{startNode(t, append(flags, "--retry-max=1s", "--max-attempts=1")...), cluster}

	t.Run("a FIFO topic gets each order key as the sharding key", func(t *testing.T) {
		sent, shardingKeys := p.deliver(t, "FIFO")
		unkeyed := map[string]bool{}
		for _, m := range sent {
			if key := shardingKeys[m.ID]; m.OrderKey != "" {
				assert.Equal(t, m.OrderKey, key, m.ID)
			} else {
				assert.False(t, key == "" || unkeyed[key], "%s has no sharding key of its own", m.ID)
				unkeyed[key] = true
			}
		}
	})
	t.Run("a NORMAL topic gets keyed messages as they are", func(t *testing.T) {
		sent, shardingKeys := p.deliver(t, "NORMAL")
		for _, m := range sent {
			assert.Equal(t, m.Properties[convert.PropertyShardingKey], shardingKeys[m.ID], m.ID)
		}
	})
	t.Run("a DELAY topic's messages wait until its type is changed", func(t *testing.T) {
		const topic = "proxied-DELAY"
		p.setType(t, topic, "DELAY")
		p.submit(numbered(topic, 4, func(i int, m *message.Message) { m.ID = fmt.Sprint("waiting-", i) })...)
		p.submit(message.Message{ID: "lost", Topic: "proxied-missing", Body: []byte("x"), Due: message.After(0)})
		waitFor(t, "a second attempt", func() bool { return p.get("waiting-0").Attempts > 1 })
		status := p.get("waiting-0")
		assert.Contains(t, status.LastError, "the topic's type is DELAY")
		assert.Contains(t, status.LastError, "+message.type=NORMAL")
		assert.False(t, status.MaybeSent)
		assert.Contains(t, p.get("lost").LastError, "does not exist")

		report, _ := exec.CommandContext(t.Context(), servers.Delayd(t), append([]string{"doctor"}, flags...)...).Output() // It finds problems.
		assert.Contains(t, string(report), "(a RocketMQ 5 proxy)")
		assert.Contains(t, string(report), "answering: rocketmq/broker-a")
		assert.Contains(t, string(report), "proxied-missing (1 waiting message): no running broker")

		p.setType(t, topic, "NORMAL")
		p.consume(t, topic, 4)
	})
	require.Zero(t, p.counts().Dead)
}
