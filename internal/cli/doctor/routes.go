package doctor

import (
	"slices"

	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
)

func routeOf(routes []destination.Route, topic string) *destination.Route {
	for i, route := range routes {
		if topicset.Of(route.Topics...).Contains(topic) {
			return &routes[i]
		}
	}
	return nil
}

func (f *facts) topicsByDestination() map[string][]string {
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
func (f *facts) reaches(topic string) (reaches []destination.Reach) {
	route := routeOf(f.config.routing.Routes, topic)
	if route == nil {
		return []destination.Reach{{Obstacle: health.Problem.Finding("no route in the config matches").CausedBy(health.NoRoute).
			FixedBy("add a route for it and restart the nodes, or cancel its messages")}}
	}
	for _, survey := range f.surveys {
		reaches = append(reaches, survey.Reach(topic, route)...)
	}
	return reaches
}

// obstacle returns what stops all of a topic's messages, by the config and this machine's probes, or nil.
func (f *facts) obstacle(topic string) *health.Finding {
	if !f.config.knowsRoutes() {
		return nil
	}
	reaches := f.reaches(topic)
	if len(reaches) == 0 || slices.ContainsFunc(reaches, destination.Reach.IsOpen) {
		return nil
	}
	return &reaches[0].Obstacle
}

// judgeDestinations returns the checks of every kind of destination.
func (f *facts) judgeDestinations() (findings []health.Finding) {
	var reported []overview.Broker
	if f.backlog.hasOverview() {
		reported = f.backlog.last.cluster.Brokers
	}
	for i, kind := range destination.Kinds() {
		noneSet := health.NotChecked.Only("needs --%s or --config", kind.Name)
		if f.config.knowsRoutes() {
			noneSet = health.OK.Only("no %s is set", kind.Noun)
		}
		for _, c := range f.surveys[i].Judge(reported) {
			if len(c.Findings) == 0 {
				c.Findings = noneSet
			}
			findings = append(findings, check(c.Name, c.Findings)...)
		}
	}
	return findings
}

// judgeRoutes finds the topics whose waiting messages have nowhere to go.
func (f *facts) judgeRoutes() []health.Finding {
	switch {
	case !f.config.knowsRoutes():
		return health.NotChecked.Only("needs valid destinations, from flags such as --rocketmq, or from --config")
	case !f.backlog.hasStats():
		return health.NotChecked.Only("needs the list of topics, from Redis or a node")
	}
	var unrouted grouping
	var toBeCreated, unknown []string
	topics := f.backlog.last.waiting()
	for _, topic := range topics {
		reaches := f.reaches(topic)
		for _, r := range reaches {
			if r.Obstacle.Cause != health.NoRoute {
				continue
			}
			if slices.ContainsFunc(reaches, destination.Reach.IsOpen) {
				r.Obstacle.Status = health.Warning
				r.Obstacle.Detail += ", so order keys that belong there wait for up to max-wait"
			}
			unrouted.add(topic, r.Obstacle)
		}
		if slices.ContainsFunc(reaches, func(r destination.Reach) bool { return r.Unknown }) {
			unknown = append(unknown, topic)
		} else if slices.ContainsFunc(reaches, func(r destination.Reach) bool { return r.ToBeCreated }) {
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
		return append(findings, health.NotChecked.Finding("the queues of %s: they need a name server and a broker, and only %d topics are looked up",
			health.Some(unknown), destination.MaxLookups))
	case len(topics) == 0:
		return health.OK.Only("no message is waiting")
	case len(toBeCreated) > 0:
		return health.OrOK(findings, "every topic with waiting messages has one; a broker will create %s on first use", health.Some(toBeCreated))
	}
	return health.OrOK(findings, "every topic with waiting messages has one (%s)", count(len(topics), "topic"))
}
