//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

func TestBrokerConformance(t *testing.T) {
	for version, added := range map[servers.Version]int{
		servers.V55: brokertest.AddedByV5, servers.V5: brokertest.AddedByV5, servers.V4: brokertest.AddedByV4,
	} {
		t.Run(string(version), func(t *testing.T) {
			server := servers.RocketMQ(t, version)
			brokertest.Run(t, brokertest.Broker{NameServer: server.NameServer, AddedBytes: added, CreateTopic: server.CreateTopic})
		})
	}
}

func destinationOf(t *testing.T, options rocketmq.ClusterOptions) *rocketmq.Destination {
	t.Helper()
	options.Timeout = patience
	cluster, err := rocketmq.NewCluster(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cluster.Close()) })
	destination, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}})
	require.NoError(t, err)
	return destination
}

func TestJavasFilterMatchesATagInAnyScript(t *testing.T) {
	const topic, wanted, other = "tagged", "订单超时", "订单完成"
	for _, version := range []servers.Version{servers.V55, servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			cluster := servers.RocketMQ(t, version)
			cluster.CreateTopic(t, topic, 1)
			destination := destinationOf(t, rocketmq.ClusterOptions{NameServers: []string{cluster.NameServer}})
			batch := sendtest.Unkeyed(topic, 5)
			for i, tag := range []string{wanted, other, wanted, other, wanted} {
				batch[i].Tag, batch[i].Flag, batch[i].Properties = tag, int32(-7-i), map[string]string{"TTL": "30"}
			}
			sendtest.DeliverEventually(t, destination, batch[:1])
			sendtest.Deliver(t, destination, batch[1:])
			cluster.RunJava(t, "testdata/TagFilter.java", cluster.NameServer, topic, "0 -7 30", "2 -9 30", "4 -11 30")
		})
	}
}

func TestACancelIsTooLateOnceDLedgerHasAppended(t *testing.T) {
	for version, answer := range map[servers.Version]string{servers.V5: "replicas not enough", servers.V4: "[PC_SYNCHRONIZED]broker busy"} {
		t.Run(string(version), func(t *testing.T) {
			cluster := servers.NewBriefCluster(t, version)
			_, followers := cluster.AddDLedgerGroup(t, "broker-a")
			cluster.CreateTopic(t, "orders", 1)
			n := startNode(t, "--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer, "--rocketmq-timeout=1m")
			messages := numbered("orders", 2, nil)
			n.submit(messages[0])
			n.drained()

			for _, follower := range followers {
				follower.Freeze(t)
			}
			n.submit(messages[1])
			waitFor(t, "the leader's answer", func() bool { return strings.Contains(n.get("1").LastError, answer) })
			assert.True(t, n.get("1").MaybeSent)
			assert.ErrorIs(t, n.cancel("1"), message.ErrTooLate)
		})
	}
}
