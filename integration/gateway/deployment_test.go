//go:build integration

package gateway_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// deployment is a node with a gateway and a Redis of its own, in front of a shared cluster.
type deployment struct {
	cluster *servers.Cluster
	node    *servers.Node
	api     *client.Client
	topic   string
}

// deploy creates the topic, which no other test may use on that version's cluster, and starts the node.
func deploy(t *testing.T, version servers.Version, topic string) *deployment {
	t.Helper()
	cluster := servers.RocketMQ(t, version)
	cluster.CreateTopic(t, topic, 4)
	node := servers.StartGateway(t, "--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer)
	return &deployment{cluster: cluster, node: node, api: node.NewClient(t), topic: topic}
}

// status returns what delayd knows of a message.
func (d *deployment) status(t *testing.T, id string) message.Status {
	t.Helper()
	status, err := d.api.Get(t.Context(), message.ByID(id))
	require.NoError(t, err)
	return status
}
