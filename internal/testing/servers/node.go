package servers

import (
	"cmp"
	"testing"

	"github.com/delayd/delayd/client"
)

// Node is a `delayd serve`. It keeps its address and its log through restarts.
type Node struct {
	*Process
	Addr string // host:port
	URL  string // http://host:port
	// Gateway is the host:port that RocketMQ's clients take for a name server, if the node has a gateway.
	Gateway string

	// What the next start runs. An empty Binary means the one that [Delayd] builds.
	Binary string
	Flags  []string

	dir string
}

// StartNode starts a node with these flags beside --listen. It ends with the test.
func StartNode(tb testing.TB, flags ...string) *Node {
	tb.Helper()
	n := NewNode(tb, flags...)
	n.Start(tb)
	return n
}

// NewNode returns a node that has yet to start. A test that fails shows its log.
func NewNode(tb testing.TB, flags ...string) *Node {
	tb.Helper()
	addr := loopback(sandboxOf(tb).ports(1))
	n := &Node{Addr: addr, URL: "http://" + addr, Flags: flags, dir: tb.TempDir()}
	tb.Cleanup(func() {
		if n.Process != nil {
			n.Kill()
		}
		if tb.Failed() {
			tb.Logf("the log of the node at %s:\n%s", n.Addr, n.Log())
		}
	})
	return n
}

// gatewayPorts leaves room above a gateway's address for the ports of seven brokers. With many more,
// the nodes of the planted bugs' runs would reach the ports that the kernel picks.
const gatewayPorts = 128

// StartGateway starts a node that has a gateway, with these flags beside --listen and --gateway-listen.
func StartGateway(tb testing.TB, flags ...string) *Node {
	tb.Helper()
	n := NewGateway(tb, flags...)
	n.Start(tb)
	return n
}

// NewGateway is [NewNode] for a node that has a gateway.
func NewGateway(tb testing.TB, flags ...string) *Node {
	tb.Helper()
	gateway := loopback(sandboxOf(tb).ports(gatewayPorts))
	n := NewNode(tb, append([]string{"--gateway-listen", gateway}, flags...)...)
	n.Gateway = gateway
	return n
}

// Start starts it, or starts it again once it has ended, and waits until it listens.
func (n *Node) Start(tb testing.TB) {
	tb.Helper()
	if err := n.TryStart(tb); err != nil {
		tb.Fatal(err)
	}
}

// TryStart is [Node.Start] for a node that may refuse to. The error holds what it printed.
func (n *Node) TryStart(tb testing.TB) error {
	tb.Helper()
	binary := n.Binary
	if binary == "" {
		binary = Delayd(tb)
	}
	process, err := tool{program: binary}.start(n.dir, "listening", append([]string{"serve", "--listen", n.Addr}, n.Flags...)...)
	n.Process = cmp.Or(process, n.Process)
	return err
}

// Log returns all that it has printed, in every run.
func (n *Node) Log() string { return string(outputIn(n.dir)) }

// NewClient returns a client of its API.
func (n *Node) NewClient(tb testing.TB, options ...client.Option) *client.Client {
	tb.Helper()
	c, err := client.New(n.URL, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.CloseIdleConnections)
	return c
}
