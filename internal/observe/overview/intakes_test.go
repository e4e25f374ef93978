package overview_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/observe/overview"
)

func TestAGatewaysPeersAreThoseThatItsClientsCouldUse(t *testing.T) {
	node := func(id, host, addr string, change func(*overview.Gateway)) overview.Node {
		gateway := &overview.Gateway{Addr: addr, Cluster: "hz", TLS: true, NameServerUp: true}
		change(gateway)
		return overview.Node{ID: id, Reported: &overview.Reported{Identity: overview.Identity{Host: host}, Intakes: overview.Intakes{Gateway: gateway}}}
	}
	sound := func(*overview.Gateway) {}
	public, local := node("public", "a", "10.0.0.1:1", sound), node("local", "a", "127.0.0.1:2", sound)
	cluster := overview.Cluster{Nodes: []overview.Node{
		public, local,
		node("peer", "b", "10.0.0.2:1", sound),
		node("local too", "a", "127.0.0.1:3", sound),
		node("local elsewhere", "b", "127.0.0.1:4", sound),
		node("stopping", "c", "10.0.0.3:1", func(g *overview.Gateway) { g.Stopping = true }),
		node("other cluster", "c", "10.0.0.3:2", func(g *overview.Gateway) { g.Cluster = "sh" }),
		node("cut off", "c", "10.0.0.3:3", func(g *overview.Gateway) { g.NameServerUp = false }),
		node("refusing", "c", "10.0.0.3:4", func(g *overview.Gateway) { g.Problem = "no login" }),
		node("plain", "c", "10.0.0.3:5", func(g *overview.Gateway) { g.TLS = false }),
		{ID: "no gateway", Reported: &overview.Reported{}},
		{ID: "embedded"},
	}}
	assert.Equal(t, []string{"10.0.0.2:1"}, cluster.GatewayPeers(public))
	assert.Equal(t, []string{"10.0.0.1:1", "10.0.0.2:1", "127.0.0.1:3"}, cluster.GatewayPeers(local))
}
