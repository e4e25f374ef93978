package overview

import (
	"cmp"
	"slices"

	"github.com/delayd/delayd/internal/httpapi/access"
)

// Gateway is the state of one node's RocketMQ gateway. Its counts are since the node started.
type Gateway struct {
	// Addr is the node's own HOST:PORT as a name server, even if clients come through a balancer.
	Addr string `json:"addr"`
	// Advertised is that address with the host of --gateway-advertise, if there is one.
	Advertised string `json:"advertised,omitempty"`
	Cluster    string `json:"cluster"`
	TLS        bool   `json:"tls"`
	// Users counts the config file's gateway-users.
	Users int `json:"users"`
	// Stopping is set while it hands its clients over to another node.
	Stopping bool `json:"stopping"`

	NameServerUp bool `json:"name_server_up"`
	// Problem says why it refuses to serve, or can't check its clients' rights, and then the fix.
	Problem string `json:"problem,omitempty"`
	// PortProblem says why some broker's port is not open in its usual place.
	PortProblem string `json:"port_problem,omitempty"`

	Connections    int `json:"connections"`
	MaxConnections int `json:"max_connections"`
	// RefusedConnections are by reason.
	RefusedConnections map[string]uint64 `json:"refused_connections"`

	// Requests counts those that it answered itself. Of these, Refused can never succeed, and Failed may at another try.
	Requests    uint64   `json:"requests"`
	Refused     uint64   `json:"refused"`
	Failed      uint64   `json:"failed"`
	LastRefusal *Refusal `json:"last_refusal,omitempty"`
}

// ClientAddr returns the address that its clients take as their name server.
func (g *Gateway) ClientAddr() string { return cmp.Or(g.Advertised, g.Addr) }

// Relay is the state of one node's relay. Its counts are since the node started.
type Relay struct {
	Cluster string `json:"cluster"`
	Inbox   string `json:"inbox"`
	Rejects string `json:"rejects"`
	Group   string `json:"group"`

	// InboxMissing is set while the inbox topic doesn't exist, as before a producer's first send.
	InboxMissing bool `json:"inbox_missing"`
	// Problem says why the inbox can't be read, and then the fix.
	Problem string `json:"problem,omitempty"`
	// Unread counts the inbox's messages that no node has applied, and LagMs is how long they have waited.
	Unread int64 `json:"unread"`
	LagMs  int64 `json:"lag_ms"`
	// Holding is set while due messages wait for the relay to catch up.
	Holding bool `json:"holding"`

	Rejected   uint64   `json:"rejected"`
	LastReject *Refusal `json:"last_reject,omitempty"`
}

// Refusal is a request that a gateway or a relay did not take.
type Refusal struct {
	// AtMs is by Redis's clock.
	AtMs int64 `json:"at_ms"`
	// Topic is the request's own for a gateway. For a relay, it is where the reject is kept.
	Topic  string `json:"topic"`
	Reason string `json:"reason"`
}

// Gateways returns the nodes that run a gateway.
func (c Cluster) Gateways() []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return n.Reported == nil || n.Gateway == nil })
}

// Relays returns the nodes that run the relay.
func (c Cluster) Relays() []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return n.Reported == nil || n.Relay == nil })
}

// GatewayPeers returns the addresses of the gateways that could take over a node's clients: those of
// the same cluster that are in working order. self is the node as it would report itself now.
func (c Cluster) GatewayPeers(self Node) (addrs []string) {
	for _, node := range c.Gateways() {
		peer := node.Gateway
		if node.ID == self.ID || peer.Cluster != self.Gateway.Cluster || peer.Stopping || !peer.NameServerUp || peer.Problem != "" {
			continue
		}
		// A client that speaks TLS to this node would fail at a node that has no certificate.
		if self.Gateway.TLS && !peer.TLS {
			continue
		}
		// To clients on other machines, a loopback address means their own.
		if access.IsLoopback(peer.Addr) && (node.Host != self.Host || !access.IsLoopback(self.Gateway.Addr)) {
			continue
		}
		addrs = append(addrs, peer.Addr)
	}
	return addrs
}
