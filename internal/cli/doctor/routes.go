package doctor

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// reach is how a topic's messages would fare at one destination. The zero value is that they would arrive.
type reach struct {
	// obstacle, unless its status is OK, doesn't name the topic, so that topics can share it.
	obstacle Finding
	// toBeCreated is set if the first message will create the topic, and unknown if its queues weren't seen.
	toBeCreated, unknown bool
}

func blocked(cause Cause, obstacle Finding) reach { return reach{obstacle: obstacle.causedBy(cause)} }

// routeOf returns the first route that matches the topic, or nil.
func routeOf(routes []config.Route, topic string) *config.Route {
	for i, route := range routes {
		for _, pattern := range route.Topics {
			if matched, _ := path.Match(pattern, topic); matched { // A checked pattern is well formed.
				return &routes[i]
			}
		}
	}
	return nil
}

// waiting lists the topics that have messages yet to be sent, the most overdue first.
func (l *look) waiting() []string {
	topics := l.mostOverdue()
	for _, topic := range slices.Sorted(maps.Keys(l.stats.Topics)) {
		if l.unsent(topic) == 0 && l.stats.Topics[topic].Scheduled > 0 {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (f *facts) topicsByCluster() map[string][]string {
	if !f.config.knowsRoutes() || !f.backlog.hasStats() {
		return nil
	}
	topics := map[string][]string{}
	for _, topic := range f.backlog.last.waiting() {
		if route := routeOf(f.config.routing.Routes, topic); route != nil {
			for _, name := range route.To {
				topics[name] = append(topics[name], topic)
			}
		}
	}
	return topics
}

// reaches returns how the topic would fare at each destination of its route.
func (f *facts) reaches(topic string) (reaches []reach) {
	route := routeOf(f.config.routing.Routes, topic)
	if route == nil {
		return []reach{blocked(NoRoute, found(Problem, "no route in the config matches").
			fixedBy("add a route for it and restart the nodes, or cancel its messages"))}
	}
	for _, hook := range f.webhooks {
		if hook.Name == route.To[0] && hook.err != nil {
			return []reach{blocked(DestinationDown, hook.judge())}
		}
	}
	for _, c := range f.clusters {
		if slices.Contains(route.To, c.Name) {
			reaches = append(reaches, f.reachIn(c, topic, route))
		}
	}
	return reaches
}

func (f *facts) reachIn(c *clusterFacts, topic string, route *config.Route) reach {
	down := func(what string) reach {
		return reach{unknown: true, obstacle: found(Problem, "%s in cluster %s", what, c.Name).causedBy(DestinationDown).
			fixedBy("see the findings on name servers and brokers; the messages go by themselves once those are back")}
	}
	brokers, lookedUp := c.routes[topic]
	switch {
	case len(c.answering()) == 0:
		return down("no name server answers")
	case len(c.brokers) == 0:
		return down("no broker is running")
	case c.lacks(topic) && c.createsTopics():
		return reach{toBeCreated: true}
	case c.lacks(topic):
		return blocked(NoRoute, found(Problem, "no running broker of cluster %s has it, and none creates topics", c.Name).
			fixedBy("create it, as with `mqadmin updateTopic -n %s -c CLUSTER -t TOPIC`, or start the broker that has it", c.answering()[0]))
	case !lookedUp:
		return reach{unknown: true}
	}

	brokers = slices.DeleteFunc(slices.Clone(brokers), func(b protocol.Broker) bool { return b.WriteQueues == 0 })
	if len(brokers) == 0 {
		return blocked(NoRoute, found(Problem, "no queue in cluster %s can be written to", c.Name).
			fixedBy("give the topic perm 6 with `mqadmin updateTopic -p 6`, and check that its master is up and has brokerPermission 6"))
	}
	if len(route.Rooms) > 0 {
		rooms := f.config.routing.Topology
		brokers = slices.DeleteFunc(brokers, func(b protocol.Broker) bool {
			return !slices.Contains(route.Rooms, cmp.Or(rooms.Brokers[c.Name+"/"+b.Name], rooms.BrokerRoom(b.Name), c.Room))
		})
	}
	switch {
	case len(brokers) == 0:
		return blocked(NoRoute, found(Problem, "no broker for it in cluster %s is in the route's rooms (%s)", c.Name, some(route.Rooms)).
			fixedBy("correct the route's rooms or the topology, or create the topic on a broker there"))
	case !slices.ContainsFunc(brokers, func(b protocol.Broker) bool { return c.brokers[b.Name] == nil || c.brokers[b.Name].err == nil }):
		return reach{obstacle: down("no broker for it is usable").obstacle}
	}
	return reach{}
}

func isOpen(r reach) bool { return r.obstacle.Status == OK }

// obstacle returns what stops all of a topic's messages, by the config and as seen from here.
func (f *facts) obstacle(topic string) (Finding, bool) {
	if !f.config.knowsRoutes() {
		return Finding{}, false
	}
	reaches := f.reaches(topic)
	if len(reaches) == 0 || slices.ContainsFunc(reaches, isOpen) {
		return Finding{}, false
	}
	return reaches[0].obstacle, true
}

func (f *facts) judgeRoutes() []Finding {
	switch {
	case !f.config.knowsRoutes():
		return only(NotChecked, "needs valid destinations, from --rocketmq, --webhook or --config")
	case !f.backlog.hasStats():
		return only(NotChecked, "needs the list of topics, from Redis or a node")
	}
	var unrouted grouping
	var toBeCreated, unknown []string
	topics := f.backlog.last.waiting()
	for _, topic := range topics {
		reaches := f.reaches(topic)
		for _, r := range reaches {
			if r.obstacle.Cause != NoRoute {
				continue
			}
			if slices.ContainsFunc(reaches, isOpen) {
				r.obstacle.Status, r.obstacle.Detail = Warning, r.obstacle.Detail+", so order keys that belong there wait for up to max-wait"
			}
			unrouted.add(topic, r.obstacle)
		}
		if slices.ContainsFunc(reaches, func(r reach) bool { return r.unknown }) {
			unknown = append(unknown, topic)
		} else if slices.ContainsFunc(reaches, func(r reach) bool { return r.toBeCreated }) {
			toBeCreated = append(toBeCreated, topic)
		}
	}

	findings := unrouted.described(func(topics []string) string {
		waiting := 0
		for _, topic := range topics {
			waiting += f.backlog.last.stats.Topics[topic].Scheduled + f.backlog.last.stats.Topics[topic].Delivering
		}
		return count(waiting, "waiting message")
	})
	switch {
	case len(unknown) > 0:
		return append(findings, found(NotChecked, "the queues of %s: they need a name server and a broker, and only %d topics are looked up", some(unknown), maxLookups))
	case len(topics) == 0:
		return only(OK, "no message is waiting")
	case len(toBeCreated) > 0:
		return orOK(findings, "every topic with waiting messages has one; a broker will create %s on first use", some(toBeCreated))
	}
	return orOK(findings, "every topic with waiting messages has one (%s)", count(len(topics), "topic"))
}
