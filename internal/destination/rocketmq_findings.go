package destination

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/spelling"
)

func (s clusterSurvey) Judge(reported []overview.Broker) []health.Check {
	var answering []string
	var findings []health.Finding
	for _, c := range s {
		for _, server := range c.nameServers {
			switch {
			case server.isProxy:
				answering = append(answering, server.addr+" (a RocketMQ 5 proxy)")
			case server.err == nil:
				answering = append(answering, server.addr)
			}
		}
		findings = append(findings, c.judgeNameServers()...)
	}
	return []health.Check{
		{Name: "name-servers", Findings: orListed(findings, "answering", answering)},
		{Name: "brokers", Findings: s.judgeBrokers(reported)},
	}
}

func (c *clusterFacts) judgeNameServers() (findings []health.Finding) {
	if len(c.nameServers) == 0 {
		return health.NotChecked.Only("cluster %s needs its login corrected", c.Name)
	}
	status := health.Warning
	if len(c.answering()) == 0 {
		status = health.Problem
	}
	for _, server := range c.nameServers {
		if server.err != nil {
			findings = append(findings, status.Finding("no name server answers at %s, of cluster %s (%s)", server.addr, c.Name, health.Briefly(server.err)).
				FixedBy("start it, or correct its address (the usual port is 9876) or --rocketmq-tls"))
			continue
		}
		unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(c.brokers)), func(name string) bool {
			_, known := server.masters[name]
			return known
		})
		if len(unknown) > 0 {
			findings = append(findings, health.Warning.Finding("%s doesn't know of %s, as other name servers of cluster %s do, so routes depend on which is asked",
				server.addr, health.Some(unknown), c.Name).
				FixedBy("list every name server in each broker's namesrvAddr; one that has just started needs 30s"))
		}
	}
	return findings
}

func (s clusterSurvey) judgeBrokers(reported []overview.Broker) (findings []health.Finding) {
	var up []string
	failing := map[string]bool{}
	for _, c := range s {
		if len(c.answering()) == 0 {
			findings = append(findings, health.NotChecked.Finding("cluster %s needs a name server", c.Name))
		} else if len(c.brokers) == 0 {
			findings = append(findings, health.Problem.Finding("cluster %s has no running broker", c.Name).
				FixedBy("start one, with %s in its namesrvAddr", c.advised(health.Some(c.NameServers))))
		}
		for _, name := range slices.Sorted(maps.Keys(c.brokers)) {
			if broker := c.brokers[name]; broker.err == nil {
				up = append(up, c.Name+"/"+name)
			} else {
				findings = append(findings, broker.judge(c.Name+"/"+name))
				failing[c.Name+"/"+name] = true
			}
		}
	}
	// A name server forgets a dead broker at once, so only the nodes can tell of one.
	for _, broker := range reported {
		switch name := broker.Cluster + "/" + broker.Name; {
		case len(broker.DownFor) > 0 && !failing[name]:
			findings = append(findings, health.Problem.Finding("%s can't reach the broker %s (%s)",
				spelling.Plural(len(broker.DownFor), "node"), name, health.Some(broker.DownFor)).
				FixedBy("start the broker, or open the way to it from those nodes; one that is gone for good is forgotten within 10m"))
		case len(s) == 0:
			up = append(up, name)
		}
	}
	if len(s) == 0 {
		return orListed(findings, "answering the nodes", up)
	}
	return orListed(findings, "answering", up)
}

// advised returns how a fix names the name servers. Brokers and mqadmin can't use a proxy in their place.
func (c *clusterFacts) advised(addrs string) string {
	if slices.ContainsFunc(c.nameServers, func(s *nameServerFacts) bool { return s.isProxy }) {
		return "NAME_SERVER"
	}
	return addrs
}

func (b *brokerFacts) judge(name string) health.Finding {
	switch {
	case errors.Is(b.err, errNoMaster):
		return health.Problem.Finding("the broker %s takes no messages: %v", name, b.err).FixedBy("start its master")
	case errors.Is(b.err, errLogin):
		return health.Problem.Finding("the broker %s at %s refuses the login", name, b.addr).
			FixedBy("check the cluster's access key and secret key, and the broker's ACL")
	}
	return health.Problem.Finding("the broker %s doesn't answer at %s (%s)", name, b.addr, health.Briefly(b.err)).
		FixedBy("start it, or set its brokerIP1 to an address that the nodes and this machine can reach")
}

func (s clusterSurvey) Reach(topic string, route *Route) (reaches []Reach) {
	for _, c := range s {
		if slices.Contains(route.To, c.Name) {
			reaches = append(reaches, c.reach(topic, route))
		}
	}
	return reaches
}

func (c *clusterFacts) reach(topic string, route *Route) Reach {
	down := func(what string) Reach {
		return Reach{Unknown: true, Obstacle: health.Problem.Finding("%s in cluster %s", what, c.Name).CausedBy(health.DestinationDown).
			FixedBy("see the findings on name servers and brokers; the messages go by themselves once those are back")}
	}
	noRoute := func(obstacle health.Finding) Reach { return Reach{Obstacle: obstacle.CausedBy(health.NoRoute)} }
	brokers, lookedUp := c.routes[topic]
	switch {
	case convert.CheckTopic(topic) != nil:
		return noRoute(health.Problem.Finding("RocketMQ allows no such name, so its messages become dead letters").
			FixedBy("route it to another kind of destination, or cancel its messages"))
	case len(c.answering()) == 0:
		return down("no name server answers")
	case len(c.brokers) == 0:
		return down("no broker is running")
	case c.lacks(topic) && c.createsTopics():
		return Reach{ToBeCreated: true}
	case c.lacks(topic):
		return noRoute(health.Problem.Finding("no running broker of cluster %s has it, and none creates topics", c.Name).
			FixedBy("create it, as with `mqadmin updateTopic -n %s -c CLUSTER -t TOPIC`, or start the broker that has it", c.advised(c.answering()[0])))
	case !lookedUp:
		return Reach{Unknown: true}
	}

	brokers = slices.DeleteFunc(slices.Clone(brokers), func(b protocol.Broker) bool { return b.WriteQueues == 0 })
	if len(brokers) == 0 {
		return noRoute(health.Problem.Finding("no queue in cluster %s can be written to", c.Name).
			FixedBy("give the topic perm 6 with `mqadmin updateTopic -p 6`, and check that its master is up and has brokerPermission 6"))
	}
	if len(route.RocketMQ.Rooms) > 0 {
		rooms := route.Topology
		brokers = slices.DeleteFunc(brokers, func(b protocol.Broker) bool {
			return !slices.Contains(route.RocketMQ.Rooms, cmp.Or(rooms.Brokers[c.Name+"/"+b.Name], rooms.BrokerRoom(b.Name), c.Room))
		})
	}
	switch {
	case len(brokers) == 0:
		return noRoute(health.Problem.Finding("no broker for it in cluster %s is in the route's rooms (%s)",
			c.Name, health.Some(route.RocketMQ.Rooms)).
			FixedBy("correct the route's rooms or the topology, or create the topic on a broker there"))
	case !slices.ContainsFunc(brokers, func(b protocol.Broker) bool { return c.brokers[b.Name] == nil || c.brokers[b.Name].err == nil }):
		return Reach{Obstacle: down("no broker for it is usable").Obstacle}
	}
	return Reach{}
}
