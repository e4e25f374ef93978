package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The most brokers that are probed in a cluster, and the most topics whose routes are looked up there.
const (
	maxBrokers = 256
	maxLookups = 1000
)

var (
	errNoMaster = errors.New("only its slaves are running")
	// errLogin leaves out the broker's remark, which can quote the access key.
	errLogin = errors.New("it refuses the login")
)

type clusterFacts struct {
	config.Cluster
	dialer remoting.Dialer
	// nameServers are empty if the login's settings are wrong.
	nameServers []*nameServerFacts
	// brokers are by name.
	brokers map[string]*brokerFacts
	// topics are those that any name server lists. It is nil if none would.
	topics map[string]bool
	// routes have those that were looked up. One is empty if the topic doesn't exist.
	routes map[string][]protocol.Broker
}

type nameServerFacts struct {
	addr    string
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
	if c.dialer, err = c.Login.Dialer(); err != nil {
		return
	}
	for _, addr := range c.NameServers {
		c.nameServers = append(c.nameServers, &nameServerFacts{addr: addr})
	}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	forEach(c.nameServers, func(server *nameServerFacts) { server.ask(asking, c.dialer) })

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
	if s.masters, s.err = client.Masters(ctx); s.err == nil {
		s.topics, _ = client.Topics(ctx) // Without them, each topic is looked up.
	}
}

func probe(ctx context.Context, dialer remoting.Dialer, addr string) error {
	if addr == "" {
		return errNoMaster
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client := dialer.NewClient(addr)
	defer client.Close()
	response, err := client.Call(ctx, protocol.Probe())
	if err == nil && response.Code == protocol.CodeNoPermission {
		return errLogin
	}
	return err
}

// answering lists the name servers that answered.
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

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var mu sync.Mutex
	c.routes = map[string][]protocol.Broker{}
	forEach(topics[:min(len(topics), 1+maxLookups)], func(topic string) {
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

func (f *facts) judgeNameServers() (findings []Finding) {
	if len(f.clusters) == 0 {
		return f.noDestination("--rocketmq", "cluster")
	}
	var answering []string
	for _, c := range f.clusters {
		answering = append(answering, c.answering()...)
		findings = append(findings, c.judgeNameServers()...)
	}
	return orOK(findings, "answering: %s", some(answering))
}

func (c *clusterFacts) judgeNameServers() (findings []Finding) {
	if len(c.nameServers) == 0 {
		return only(NotChecked, "cluster %s needs its login corrected", c.Name)
	}
	status := Warning
	if len(c.answering()) == 0 {
		status = Problem
	}
	for _, server := range c.nameServers {
		if server.err != nil {
			findings = append(findings, found(status, "no name server answers at %s, of cluster %s (%s)", server.addr, c.Name, briefly(server.err)).
				fixedBy("start it, or correct its address (the usual port is 9876) or --rocketmq-tls"))
			continue
		}
		unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(c.brokers)), func(name string) bool {
			_, known := server.masters[name]
			return known
		})
		if len(unknown) > 0 {
			findings = append(findings, found(Warning, "%s doesn't know of %s, as other name servers of cluster %s do, so routes depend on which is asked", server.addr, some(unknown), c.Name).
				fixedBy("list every name server in each broker's namesrvAddr; one that has just started needs 30s"))
		}
	}
	return findings
}

func (f *facts) judgeBrokers() (findings []Finding) {
	var up []string
	failing := map[string]bool{}
	for _, c := range f.clusters {
		if len(c.answering()) == 0 {
			findings = append(findings, found(NotChecked, "cluster %s needs a name server", c.Name))
		} else if len(c.brokers) == 0 {
			findings = append(findings, found(Problem, "cluster %s has no running broker", c.Name).
				fixedBy("start one, with %s in its namesrvAddr", some(c.NameServers)))
		}
		for _, name := range slices.Sorted(maps.Keys(c.brokers)) {
			if broker := c.brokers[name]; broker.err == nil {
				up = append(up, c.Name+"/"+name)
			} else {
				findings, failing[c.Name+"/"+name] = append(findings, broker.judge(c.Name+"/"+name)), true
			}
		}
	}
	// A name server forgets a dead broker at once, so only the nodes can tell of one.
	if f.backlog.hasCluster() {
		for _, broker := range f.backlog.last.cluster.Brokers {
			switch name := broker.Cluster + "/" + broker.Name; {
			case len(broker.DownFor) > 0 && !failing[name]:
				findings = append(findings, found(Problem, "%s can't reach the broker %s (%s)", count(len(broker.DownFor), "node"), name, some(broker.DownFor)).
					fixedBy("start the broker, or open the way to it from those nodes; one that is gone for good is forgotten within 10m"))
			case len(f.clusters) == 0:
				up = append(up, name)
			}
		}
	}
	if len(findings)+len(up) == 0 {
		return f.noDestination("--rocketmq", "cluster")
	}
	if len(f.clusters) == 0 {
		return orOK(findings, "answering the nodes: %s", some(up))
	}
	return orOK(findings, "answering: %s", some(up))
}

func (b *brokerFacts) judge(name string) Finding {
	switch {
	case errors.Is(b.err, errNoMaster):
		return found(Problem, "the broker %s takes no messages: %v", name, b.err).fixedBy("start its master")
	case errors.Is(b.err, errLogin):
		return found(Problem, "the broker %s at %s refuses the login", name, b.addr).
			fixedBy("check the cluster's access key and secret key, and the broker's ACL")
	}
	return found(Problem, "the broker %s doesn't answer at %s (%s)", name, b.addr, briefly(b.err)).
		fixedBy("start it, or set its brokerIP1 to an address that the nodes and this machine can reach")
}

// noDestination is the finding of a check that has no destination of its kind.
func (f *facts) noDestination(flag, kind string) []Finding {
	if f.config.knowsRoutes() {
		return only(OK, "no %s is set", kind)
	}
	return only(NotChecked, "needs %s or --config", flag)
}
