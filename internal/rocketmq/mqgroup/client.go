// Package mqgroup makes the requests of a RocketMQ consumer group: membership, queue locks, offsets
// and pulls. It chooses which master or slave gets each request. What to read, and when, is up to its
// callers, such as consumerdelay and the relay.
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

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

type (
	// Queue is one queue of a topic on one broker.
	Queue = protocol.Queue
	// Record is a message as a broker has stored it.
	Record = protocol.Record
	// Subscription is a topic and its filter.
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
	// ends maps a [Queue] to its last known end offset, an int64. See [Client.pullBounds].
	ends sync.Map

	mu          sync.Mutex
	closed      bool
	nameServers *remoting.NameServers
	routes      map[string][]protocol.Broker
	// brokers has each broker's replicas by its name. They are sorted by id, so a master comes first.
	brokers map[string][]*replica
}

// New returns a client that connects on first use. id is the member's client id, or empty for an
// observer, which reads the group's state without joining it.
func New(group, id string, nameServers []string, dialer remoting.Dialer) (*Client, error) {
	c := &Client{group: group, id: id, dialer: dialer, routes: map[string][]protocol.Broker{}, brokers: map[string][]*replica{}}
	return c, c.SetNameServers(nameServers)
}

// SetNameServers replaces the name servers. Lookups in progress fail.
func (c *Client) SetNameServers(addrs []string) error {
	// The callbacks are left out: a name server closes idle connections, and that is no trouble.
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

// Route looks the topic up, and learns its brokers. After a failure the last route stays in use.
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

// setRoute records a route. It returns the replicas that have left, for the caller to close.
func (c *Client) setRoute(topic string, route []protocol.Broker) (gone []*replica) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	before := c.replicasLocked()
	c.routes[topic] = route
	for _, broker := range route {
		addrs := map[int64]string{protocol.MasterID: broker.Master}
		maps.Copy(addrs, broker.Slaves)
		var replicas []*replica
		for _, id := range slices.Sorted(maps.Keys(addrs)) {
			if addrs[id] != "" {
				replicas = append(replicas, c.replicaAt(broker.Name, id, addrs[id]))
			}
		}
		c.brokers[broker.Name] = replicas
	}
	listed := slices.Concat(slices.Collect(maps.Values(c.routes))...)
	maps.DeleteFunc(c.brokers, func(name string, _ []*replica) bool {
		return !slices.ContainsFunc(listed, func(b protocol.Broker) bool { return b.Name == name })
	})
	return slices.DeleteFunc(before, func(r *replica) bool { return slices.Contains(c.brokers[r.broker], r) })
}

// replicaAt returns the known replica with that id and address, or a new one.
func (c *Client) replicaAt(broker string, id int64, addr string) *replica {
	for _, known := range c.brokers[broker] {
		if known.id == id && known.Addr() == addr {
			return known
		}
	}
	r, dialer := &replica{broker: broker, id: id, pulls: semaphore.NewWeighted(maxPulls)}, c.dialer
	dialer.Lost = func() {
		r.disconnects.Add(1)
		if c.dialer.Lost != nil {
			c.dialer.Lost()
		}
	}
	r.Client = dialer.NewClient(addr)
	return r
}

// Queues lists the readable queues of the topic's last route, by broker and id. Those of a static topic
// have the names that Java's client gives them, which stay the same when a queue moves: see [Client.Host].
func (c *Client) Queues(topic string) (queues []*Queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, logical := range protocol.LogicalQueues(c.routes[topic]) {
		queues = append(queues, new(*logical))
	}
	if queues != nil {
		return queues
	}
	for _, broker := range c.routes[topic] {
		for id := range broker.ReadQueues {
			queues = append(queues, &Queue{Topic: topic, BrokerName: broker.Name, QueueId: id})
		}
	}
	return queues
}

// Host returns the name of the broker that serves a queue. Only in a static topic does that differ from
// the queue's BrokerName.
func (c *Client) Host(q Queue) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, broker := range c.routes[q.Topic] {
		if slices.Contains(broker.Logical, q) {
			return broker.Name
		}
	}
	return q.BrokerName
}

// replicas lists the masters and then the slaves, each by name.
func (c *Client) replicas() []*replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replicasLocked()
}

func (c *Client) replicasLocked() []*replica {
	replicas := slices.Concat(slices.Collect(maps.Values(c.brokers))...)
	slices.SortFunc(replicas, func(a, b *replica) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.broker, b.broker)) })
	return replicas
}

func (c *Client) replicasOf(broker string) ([]*replica, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.brokers[broker]) == 0 {
		return nil, fmt.Errorf("the broker %s has left the route", broker)
	}
	return c.brokers[broker], nil
}

// coordinator is the replica that keeps a broker's group offsets and queue locks. All members must
// pick the same one, so it is a slave only once the master has left the route.
func (c *Client) coordinator(broker string) (*replica, error) {
	replicas, err := c.replicasOf(broker)
	if err != nil {
		return nil, err
	}
	return replicas[0], nil
}

func (c *Client) askCoordinator(ctx context.Context, broker string, request *protocol.Frame) (*protocol.Frame, error) {
	r, err := c.coordinator(broker)
	if err != nil {
		return nil, err
	}
	return r.ask(ctx, request)
}

// HasMaster reports whether the broker's master is in the route.
func (c *Client) HasMaster(broker string) bool {
	r, err := c.coordinator(broker)
	return err == nil && r.id == protocol.MasterID
}

// Close fails the calls in progress, and disconnects.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	servers, replicas := c.nameServers, c.replicasLocked()
	c.mu.Unlock()
	servers.Close()
	for _, r := range replicas {
		r.Close()
	}
}
