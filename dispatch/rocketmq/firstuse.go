package rocketmq

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A broker that creates topics does so only when it gets a message, so such a topic's
// route grows one broker at a time, and a hash over it would move keys at each step.
// Its layout therefore has all those brokers from the start, marked as uncreated.

// createdQueues is how many queues a topic gets, on each broker, when its first message creates it.
const createdQueues = 4

func (s share) created() bool   { return !s.Uncreated }
func (s share) uncreated() bool { return s.Uncreated }

func (l layout) awaitsCreation() bool { return slices.ContainsFunc(l, share.uncreated) }

// template returns the brokers that would create a missing topic for its first message.
func (r *route) template(ctx context.Context) []protocol.Broker {
	brokers, _ := r.cluster.nameServers.Route(ctx, protocol.TemplateTopic) // Without it, the topic is just missing.
	for i := range brokers {
		brokers[i].WriteQueues = min(brokers[i].WriteQueues, createdQueues)
	}
	return slices.DeleteFunc(brokers, func(b protocol.Broker) bool { return b.WriteQueues == 0 })
}

// withoutSuperseded drops the uncreated brokers if the route is not what first use
// would have made. An operator has then set the topic up, and keys move in any case.
func (l layout) withoutSuperseded(route []protocol.Broker) layout {
	for _, listed := range layoutOf(route) {
		if !slices.ContainsFunc(l, func(s share) bool { return s.Broker == listed.Broker && s.Queues == listed.Queues }) {
			return slices.DeleteFunc(slices.Clone(l), share.uncreated)
		}
	}
	return l
}

// creators returns the brokers of the template that are to create the topic, and the layout to go on from.
func (l layout) creators(route, template []protocol.Broker, now time.Time, maxWait time.Duration) (layout, []protocol.Broker) {
	remaining := slices.DeleteFunc(slices.Clone(template), func(b protocol.Broker) bool {
		listed := slices.ContainsFunc(route, func(other protocol.Broker) bool { return other.Name == b.Name })
		return listed || !slices.ContainsFunc(l, func(s share) bool { return s.Broker == b.Name && s.Uncreated })
	})
	if len(remaining) > 0 || len(route) > 0 || len(template) == 0 {
		return l, remaining
	}
	// A broker that is merely away is no reason to create its topic elsewhere.
	if !l.overlaps(layoutOf(template)) && l.expects(now, maxWait) {
		return l, nil
	}
	return nil, template
}
