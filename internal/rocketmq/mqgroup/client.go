// Package mqgroup makes a consumer group's requests of RocketMQ: membership,
// locks, offsets and pulls. It decides only which server gets each.
package mqgroup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The protocol's types that this package's callers handle.
type (
	Queue        = protocol.Queue
	Record       = protocol.Record
	Subscription = protocol.Subscription
)

// Timeout bounds each request.
const Timeout = 3 * time.Second

// Client speaks for one member of a group, or for an observer of it. It knows
// the brokers of the topics that [Client.Route] has looked up. It is safe for concurrent use.
type Client struct {
	group, id string
	dialer    remoting.Dialer
	// lacksToolsGroup is set once an ACL has refused a read as [ToolsGroup].
	lacksToolsGroup atomic.Bool
	// ends has the int64 at which each [Queue] last ended, where only a pull can tell.
	ends sync.Map

	mu          sync.Mutex
	closed      bool
	nameServers *remoting.NameServers
	routes      map[string][]protocol.Broker
	// brokers holds each one's nodes by id, so a master comes first.
	brokers map[string][]*node
}

// New dials nothing. An observer has no id.
func New(group, id string, nameServers []string, dialer remoting.Dialer) (*Client, error) {
	c := &Client{group: group, id: id, dialer: dialer, routes: map[string][]protocol.Broker{}, brokers: map[string][]*node{}}
	return c, c.SetNameServers(nameServers)
}

// SetNameServers fails the lookups in progress.
func (c *Client) SetNameServers(addrs []string) error {
	// A name server's idle connection ends in the normal run of things.
	quiet := remoting.Dialer{Credentials: c.dialer.Credentials, TLS: c.dialer.TLS, Dial: c.dialer.Dial}
	servers, err := quiet.NewNameServers(addrs)
	if err != nil {
		return err
	}
	c.mu.Lock()
	servers, c.nameServers = c.nameServers, servers
	c.mu.Unlock()
	if servers != nil {
		servers.Close()
	}
	return nil
}

// Route looks the topic up. If that fails, its last route stands.
func (c *Client) Route(ctx context.Context, topic string) error {
	c.mu.Lock()
	servers := c.nameServers
	c.mu.Unlock()
	route, err := servers.Route(ctx, topic)
	if err != nil {
		return err
	}
	for _, gone := range c.setRoute(topic, route) {
		gone.Close()
	}
	return nil
}

// setRoute returns the nodes that are no longer in any route.
func (c *Client) setRoute(topic string, route []protocol.Broker) (gone []*node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	before := c.nodesLocked()
	c.routes[topic] = route
	for _, broker := range route {
		addrs := map[int64]string{protocol.MasterID: broker.Master}
		maps.Copy(addrs, broker.Slaves)
		var nodes []*node
		for _, id := range slices.Sorted(maps.Keys(addrs)) {
			if addrs[id] != "" {
				nodes = append(nodes, c.nodeAt(broker.Name, id, addrs[id]))
			}
		}
		c.brokers[broker.Name] = nodes
	}
	listed := slices.Concat(slices.Collect(maps.Values(c.routes))...)
	maps.DeleteFunc(c.brokers, func(name string, _ []*node) bool {
		return !slices.ContainsFunc(listed, func(b protocol.Broker) bool { return b.Name == name })
	})
	return slices.DeleteFunc(before, func(n *node) bool { return slices.Contains(c.brokers[n.broker], n) })
}

func (c *Client) nodeAt(broker string, id int64, addr string) *node {
	for _, known := range c.brokers[broker] {
		if known.id == id && known.Addr() == addr {
			return known
		}
	}
	n, dialer := &node{broker: broker, id: id, pulls: make(chan struct{}, MaxPulls)}, c.dialer
	dialer.Lost = func() {
		if n.cuts.Add(1); c.dialer.Lost != nil {
			c.dialer.Lost()
		}
	}
	n.Client = dialer.NewClient(addr)
	return n
}

// Queues lists the readable queues of the topic's last route, by broker and id.
func (c *Client) Queues(topic string) (queues []*Queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, broker := range c.routes[topic] {
		for id := range broker.ReadQueues {
			queues = append(queues, &Queue{Topic: topic, BrokerName: broker.Name, QueueId: id})
		}
	}
	return queues
}

// nodes lists the masters and then the slaves, each by name.
func (c *Client) nodes() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodesLocked()
}

func (c *Client) nodesLocked() []*node {
	nodes := slices.Concat(slices.Collect(maps.Values(c.brokers))...)
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.broker, b.broker)) })
	return nodes
}

func (c *Client) nodesOf(broker string) ([]*node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.brokers[broker]) == 0 {
		return nil, fmt.Errorf("the broker %s has left the route", broker)
	}
	return c.brokers[broker], nil
}

// keeper is the node that keeps a broker's offsets and locks. All members must
// pick the same one, so it is a slave only once the master has left the route.
func (c *Client) keeper(broker string) (*node, error) {
	nodes, err := c.nodesOf(broker)
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

func (c *Client) askKeeper(ctx context.Context, broker string, request *protocol.Frame) (*protocol.Frame, error) {
	n, err := c.keeper(broker)
	if err != nil {
		return nil, err
	}
	return n.ask(ctx, request)
}

// HasMaster reports whether the broker's master is in the route.
func (c *Client) HasMaster(broker string) bool {
	n, err := c.keeper(broker)
	return err == nil && n.id == protocol.MasterID
}

// Close fails the calls in progress, and disconnects.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	servers, nodes := c.nameServers, c.nodesLocked()
	c.mu.Unlock()
	servers.Close()
	for _, n := range nodes {
		n.Close()
	}
}
