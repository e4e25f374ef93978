package rocketmq

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// This file is about topics that brokers create automatically. A broker does so only when it gets a
// message, so such a topic's route grows one broker at a time, and a hash over it would move keys at
// each step. Its [layout] therefore has all those brokers from the start, marked Uncreated.

// createdQueues is how many queues a topic gets, on each broker, when its first message creates it.
const createdQueues = 4

func (s layoutEntry) created() bool   { return !s.Uncreated }
func (s layoutEntry) uncreated() bool { return s.Uncreated }

func (l layout) awaitsCreation() bool { return slices.ContainsFunc(l, layoutEntry.uncreated) }

// template returns the brokers that would create a missing topic for its first message.
func (r *route) template(ctx context.Context) []protocol.Broker {
	brokers, _ := r.cluster.nameServers.Route(ctx, protocol.TemplateTopic) // Without it, the topic is just missing.
	for i := range brokers {
		brokers[i].WriteQueues = min(brokers[i].WriteQueues, createdQueues)
	}
	return slices.DeleteFunc(brokers, func(b protocol.Broker) bool { return b.WriteQueues == 0 })
}

// withoutSuperseded drops the uncreated brokers if the route is not what automatic creation would have
// made. An operator has then set the topic up, and keys move in any case.
func (l layout) withoutSuperseded(route []protocol.Broker) layout {
	for _, listed := range layoutOf(route) {
		if !slices.ContainsFunc(l, func(s layoutEntry) bool { return s.Broker == listed.Broker && s.Queues == listed.Queues }) {
			return slices.DeleteFunc(slices.Clone(l), layoutEntry.uncreated)
		}
	}
	return l
}

// creators returns the layout to go on from, and those of the template's brokers that are still to
// create the topic. If the topic exists nowhere, that is all of them, and the layout starts afresh.
func (l layout) creators(route, template []protocol.Broker, now time.Time, maxWait time.Duration) (layout, []protocol.Broker) {
	remaining := slices.DeleteFunc(slices.Clone(template), func(b protocol.Broker) bool {
		return indexOf(route, b.Name) >= 0 || !slices.ContainsFunc(l, func(s layoutEntry) bool { return s.Broker == b.Name && s.Uncreated })
	})
	if len(remaining) > 0 || len(route) > 0 || len(template) == 0 {
		return l, remaining
	}
	// A broker that is only down for now is no reason to create its topic elsewhere.
	if !l.overlaps(layoutOf(template)) && l.expects(now, maxWait) {
		return l, nil
	}
	return nil, template
}
