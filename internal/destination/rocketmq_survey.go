package destination

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

const (
	// maxBrokers bounds the brokers that are probed in a cluster.
	maxBrokers = 256
	// MaxLookups bounds the topics that a survey looks up at one destination.
	MaxLookups = 1000
)

var (
	errNoMaster = errors.New("only its slaves are running")
	// errLogin leaves out the broker's remark, which can quote the access key.
	errLogin = errors.New("it refuses the login")
)

// clusterSurvey is RocketMQ's [Survey]. This file gathers its facts, and rocketmq_findings.go judges them.
type clusterSurvey []*clusterFacts

func surveyClusters(ctx context.Context, entries []Entry) Survey {
	var clusters clusterSurvey
	var asking sync.WaitGroup
	for _, entry := range entries {
		cluster := &clusterFacts{RocketMQ: entry.Settings.(*RocketMQ), Name: entry.Name} //nolint:errcheck // A kind gets only its own entries.
		clusters = append(clusters, cluster)
		asking.Go(func() { cluster.survey(ctx) })
	}
	asking.Wait()
	return clusters
}

func (s clusterSurvey) LookUp(ctx context.Context, topics map[string][]string) {
	health.ForEach(s, func(cluster *clusterFacts) { cluster.lookUp(ctx, topics[cluster.Name]) })
}

type clusterFacts struct {
	*RocketMQ
	Name   string
	dialer remoting.Dialer
	// nameServers are empty if the login's settings are wrong.
	nameServers []*nameServerFacts
	// brokers are by name.
	brokers map[string]*brokerFacts
	// topics are those that any name server lists. It is nil if none gave a list.
	topics map[string]bool
	// routes has the brokers of each topic that was looked up. One is empty if the topic doesn't exist.
	routes map[string][]protocol.Broker
}

type nameServerFacts struct {
	addr    string
	isProxy bool
	masters map[string]string
	topics  []string
	err     error
}

type brokerFacts struct {
	addr string
	err  error
}

// survey asks each name server what it knows, and each broker whether it is there.
func (c *clusterFacts) survey(ctx context.Context) {
	var err error
	c.dialer, err = c.Login.Dialer()
	if err != nil {
		return // The check of the config reports it.
	}
	for _, addr := range c.NameServers {
		c.nameServers = append(c.nameServers, &nameServerFacts{addr: addr})
	}
	asking, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	health.ForEach(c.nameServers, func(server *nameServerFacts) { server.ask(asking, c.dialer) })

	c.brokers = map[string]*brokerFacts{}
	for _, server := range c.nameServers {
		for name, addr := range server.masters {
			if known := c.brokers[name]; known == nil && len(c.brokers) < maxBrokers || known != nil && known.addr == "" {
				c.brokers[name] = &brokerFacts{addr: addr}
			}
		}
		if c.topics == nil && server.topics != nil {
			c.topics = map[string]bool{}
		}
		for _, topic := range server.topics {
			c.topics[topic] = true
		}
	}
	// All at once, so that some that hang don't use up the time of the rest.
	var probes sync.WaitGroup
	for _, broker := range c.brokers {
		probes.Go(func() { broker.err = probe(ctx, c.dialer, broker.addr) })
	}
	probes.Wait()
}

func (s *nameServerFacts) ask(ctx context.Context, dialer remoting.Dialer) {
	client := dialer.NewClient(s.addr)
	defer client.Close()
	s.masters, s.err = client.Masters(ctx)
	switch {
	case errors.Is(s.err, remoting.ErrUnsupported):
		if masters, err := client.ProxiedMasters(ctx); err == nil {
			s.masters, s.isProxy, s.err = masters, true, nil
		}
	case s.err == nil:
		s.topics, _ = client.Topics(ctx) // Without them, each topic is looked up.
	}
}

func probe(ctx context.Context, dialer remoting.Dialer, addr string) error {
	if addr == "" {
		return errNoMaster
	}
	ctx, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	client := dialer.NewClient(addr)
	defer client.Close()
	response, err := client.Call(ctx, protocol.Probe())
	if err == nil && response.Code == protocol.CodeNoPermission {
		return errLogin
	}
	return err
}

func (c *clusterFacts) answering() (addrs []string) {
	for _, server := range c.nameServers {
		if server.err == nil {
			addrs = append(addrs, server.addr)
		}
	}
	return addrs
}

// lookUp fetches the routes of the first topics. It asks for none that isn't
// listed, because the broker of `delayd dev` would create the topic.
func (c *clusterFacts) lookUp(ctx context.Context, topics []string) {
	servers, err := c.dialer.NewNameServers(c.answering())
	if err != nil {
		return
	}
	defer servers.Close()
	topics = slices.DeleteFunc(append([]string{protocol.TemplateTopic}, topics...), func(topic string) bool { return c.topics != nil && !c.topics[topic] })

	ctx, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	var mu sync.Mutex
	c.routes = map[string][]protocol.Broker{}
	health.ForEach(topics[:min(len(topics), 1+MaxLookups)], func(topic string) {
		if route, err := servers.Route(ctx, topic); err == nil || errors.Is(err, remoting.ErrNoTopic) {
			mu.Lock()
			defer mu.Unlock()
			c.routes[topic] = route
		}
	})
}

// lacks reports whether the topic is known not to exist.
func (c *clusterFacts) lacks(topic string) bool {
	route, lookedUp := c.routes[topic]
	return lookedUp && len(route) == 0 || c.topics != nil && !c.topics[topic]
}

// createsTopics reports whether a broker would create a topic for its first message.
func (c *clusterFacts) createsTopics() bool {
	template := c.routes[protocol.TemplateTopic]
	return len(template) == 0 && c.topics[protocol.TemplateTopic] ||
		slices.ContainsFunc(template, func(b protocol.Broker) bool { return b.WriteQueues > 0 })
}
