package gateway

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestEachBrokerHasAPortAndAVIPPort(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.nameServer.register("b", "b.invalid:10911")
	require.Equal(t, map[string]string{"a": loopback(n.base + 100), "b": loopback(n.base + 104)}, n.dial().route())

	for distance, broker := range map[int]string{100: "a", 98: "a", 104: "b", 102: "b"} {
		client := dial(t, loopback(n.base+distance))
		_, peer := n.join(client)
		assert.Equal(t, broker, peer.Broker)
		assert.Equal(t, broker+".invalid:10911", peer.BrokerAddr)
		assert.Equal(t, client.conn.LocalAddr().String(), peer.Client.String())
	}
	assert.Equal(t, Port{Broker: "b", BrokerAddr: "b.invalid:10911", Port: n.base + 104, Fixed: true}, n.Stats().Ports[1])
}

func TestANewBrokersPortOpensBeforeAnyClientAsks(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.nameServer.register("b", "b.invalid:10911")
	require.Eventually(t, func() bool {
		ports := n.Stats().Ports
		return len(ports) == 2 && ports[1].Port == n.base+104
	}, patience, tick)
}

func TestARestartedNodeGivesEachBrokerItsOldPort(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.shutDown()
	n.nameServer.register("A", "sorts-first.invalid:10911")

	_, peer := n.start().join(dial(t, loopback(n.base+100)))
	assert.Equal(t, "a", peer.Broker)
}

func TestConnectionsCloseWhenTheirBrokerMoves(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	client, broker := n.connect()

	n.nameServer.register("a", "moved.invalid:10911")
	addr := n.dial().route()["a"]
	client.requireEnd()
	broker.requireEnd()
	_, peer := n.join(dial(t, addr))
	assert.Equal(t, "moved.invalid:10911", peer.BrokerAddr)
}

func TestBrokersAreServedWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.slots.names = []string{"a/0", "returning/0"}
	n.start().slots.down.Store(true)
	n.nameServer.register("returning", "returning.invalid:10911")
	n.nameServer.register("new", "new.invalid:10911")

	route := n.dial().route()
	assert.Equal(t, loopback(n.base+104), route["returning"])
	_, peer := n.join(dial(t, route["new"]))
	assert.Equal(t, "new", peer.Broker)
}

func TestANodeThatStartsWithoutRedisWaitsForTheSlots(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.slots.down.Store(true)
	n.start().slots.down.Store(false)
	assert.Equal(t, loopback(n.base+100), n.dial().route()["a"])
}

func TestATakenPortGivesWayToAFreeOne(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	listen(t, loopback(n.base+98))

	_, peer := n.start().join(dial(t, n.dial().route()["a"]))
	assert.Equal(t, "a", peer.Broker)
	assert.False(t, n.Stats().Ports[0].Fixed)
	assert.Contains(t, n.Stats().Ports[0].Problem, loopback(n.base+98))
}

func TestAnAdvertisedPortIsNeverMoved(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.settings.Advertise = "127.0.0.1"
	squatter := listen(t, loopback(n.base+100))

	refused := n.start().dial().call(routeRequest("orders"))
	assert.Equal(t, protocol.CodeSystemError, refused.Code)
	assert.Contains(t, refused.Remark, "free that port")
	assert.Empty(t, refused.Body)

	require.NoError(t, squatter.Close())
	assert.Equal(t, loopback(n.base+100), n.dial().route()["a"])
}
