//go:build integration

package integration_test

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/testing/servers"
)

func TestAGatewaysDeliveryCanBeSentBackMirroredAndTailed(t *testing.T) {
	t.Parallel()
	in := newInbox(t, servers.V5)
	topic, arrived := newReadTopic(t, in.cluster, "")
	copies, copied := newReadTopic(t, in.cluster, "")
	broker := "--rocketmq=" + in.cluster.NameServer
	gateway := servers.StartGateway(t, append(in.flags(topic), "--redis", servers.Redis(t).URL, broker)...)
	viaGateway, err := rocketmq.NewProducer(producer.WithNameServer([]string{gateway.Gateway}),
		producer.WithInstanceName(topic), producer.WithSendMsgTimeout(patience))
	require.NoError(t, err)
	require.NoError(t, viaGateway.Start())
	defer viaGateway.Shutdown() //nolint:errcheck // The test has ended.
	dropIn, err := delayproducer.New(in.producer, gateway.NewClient(t), delayproducer.Options{})
	require.NoError(t, err)

	m := primitive.NewMessage(topic, []byte("unpaid"))
	m.WithProperty("TIMER_DELAY_MS", "100")
	m.WithProperty(convert.PropertyShardingKey, "order-7")
	sent, err := viaGateway.SendSync(t.Context(), m)
	require.NoError(t, err)
	first := arrived(1)[0]
	assert.Equal(t, sent.MsgID, first.MsgId)
	assert.Equal(t, *sent.MessageQueue, *first.Queue)

	// Each way gets the delivery before it, with all its properties.
	for i, way := range []struct {
		sender     rocketmq.Producer
		topic      string
		properties map[string]string
	}{
		{viaGateway, topic, map[string]string{"TIMER_DELAY_MS": "100"}},
		{in.producer, in.name, map[string]string{"DELAYD_TOPIC": topic, "DELAYD_DELAY": "100ms"}},
		{dropIn, topic, map[string]string{"TIMER_DELAY_MS": "100"}},
	} {
		last := arrived(i + 1)[i]
		again := primitive.NewMessage(way.topic, last.Body)
		again.WithProperties(last.GetProperties())
		for name, value := range way.properties {
			again.WithProperty(name, value)
		}
		_, err := way.sender.SendSync(t.Context(), again)
		require.NoError(t, err, i)
		assert.Equal(t, "order-7", arrived(i + 2)[i+1].GetProperty(convert.PropertyShardingKey), i)
	}
	var ids []string
	for _, a := range arrived(4) {
		ids = append(ids, a.MsgId)
	}

	servers.Watch(t, exec.CommandContext(t.Context(), servers.Delayd(t), "mirror", broker, "--group", "mirror-"+topic, "--from", topic, "--to", copies, "--delay=100ms", "--from-start"))
	var copiedIDs, tailedIDs []string
	for _, a := range copied(len(ids)) {
		copiedIDs = append(copiedIDs, a.MsgId)
		assert.Equal(t, "order-7", a.GetProperty(convert.PropertyShardingKey))
	}
	assert.ElementsMatch(t, ids, copiedIDs)

	tail := exec.CommandContext(t.Context(), servers.Delayd(t), "tail", topic, broker, "--from-start", "--json")
	output, err := tail.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tail.Start())
	defer func() { _, _ = tail.Process.Kill(), tail.Wait() }()
	for lines := bufio.NewScanner(output); len(tailedIDs) < len(ids) && lines.Scan(); {
		var line struct {
			DeliveryID string `json:"delivery_id"`
		}
		require.NoError(t, json.Unmarshal(lines.Bytes(), &line))
		tailedIDs = append(tailedIDs, line.DeliveryID)
	}
	assert.ElementsMatch(t, ids, tailedIDs)
}
