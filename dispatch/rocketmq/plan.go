package rocketmq

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/topology"
)

// condition is a broker's health for one topic. A smaller one is better.
type condition uint8

const (
	healthy condition = iota
	// A degraded broker has just failed, or is slow. It gets only what has nowhere better to go.
	degraded
	// A broker that is down gets nothing.
	down
)

// target is a broker and its health, as one attempt sees them. cause says why it isn't healthy.
type target struct {
	viewBroker
	route      *route
	condition  condition
	cause      message.Outcome
	failingFor time.Duration
	// pending says that a trial or a first lookup is under way. That is no reason for a key to move.
	pending   bool
	topicType topicType
}

// clusterState is a topic's brokers in one cluster, as one attempt sees them.
type clusterState struct {
	name  string
	route *route
	view  *view
	// targets has one for each of the view's brokers.
	targets []*target
	// queues are those of all the targets.
	queues []*queue
	// unknown stands for the brokers of a cluster in which the topic has never been seen.
	unknown *target
}

// placement is where a message goes. If the target is down, the message waits, for the target's cause.
type placement struct {
	*target
	queue *queue
}

// tier identifies the brokers at one distance from a room or region.
type tier struct {
	distance topology.Distance
	around   string
}

// plan chooses the queue of each message of an attempt. It does no I/O, and is for one goroutine.
type plan struct {
	options  *Options
	clusters []*clusterState
	selector func(tier) selector.Func
	// best is the condition of the healthiest broker.
	best condition
	// Order keys belong to the primary clusters, and can move to the fallback ones.
	primary, fallback clusterChoice
	// movedFrom is a broker that this plan has moved a key off. Until there is one, fallback is empty.
	movedFrom *target
}

func newPlan(options *Options, clusters []*clusterState, selector func(tier) selector.Func) *plan {
	p := &plan{options: options, clusters: clusters, selector: selector, best: down}
	for _, s := range clusters {
		// A cluster with no broker in the allowed rooms has no keys.
		if len(s.targets) > 0 || s.unknown != nil {
			p.primary.add(s)
		}
		for _, t := range s.targets {
			p.best = min(p.best, t.condition)
		}
	}
	return p
}

// forKey returns the key's own queue, unless its broker is failing and the key may move.
func (p *plan) forKey(key string) placement {
	if len(p.primary.clusters) == 0 {
		return p.noBroker()
	}
	cluster := p.primary.of(key, p.options.Listed)
	return p.orFallback(cluster, cluster.choose(p.options.Keyed, key), key)
}

// orFallback returns own, which is in the given cluster, or else where the key moves to.
func (p *plan) orFallback(cluster *clusterState, own placement, key string) placement {
	if p.keepsKeys(own.target) {
		return own
	}
	if p.movedFrom == nil {
		for _, s := range p.clusters {
			if fit := s.only(p.keepsKeys); len(fit.targets) > 0 {
				p.fallback.add(fit)
			}
		}
	}
	p.movedFrom = own.target
	to := p.fallback.of(key, p.options.Listed)
	if i := slices.IndexFunc(p.fallback.clusters, func(s *clusterState) bool { return s.name == cluster.name }); i >= 0 {
		to = p.fallback.clusters[i]
	}
	// By rendezvous, so that a second failure doesn't move this key again.
	return to.choose(selector.Rendezvous(), key)
}

// keepsKeys reports whether order keys stay with a broker, if only to wait for it. That covers the keys
// which have moved to it.
func (p *plan) keepsKeys(t *target) bool {
	return t.condition == p.best || t.pending || !p.options.Move && t.failingFor < p.options.MaxWait
}

// forRoom returns the next queue for messages with no order key from a room.
func (p *plan) forRoom(room string) placement {
	if p.best == down {
		return p.noBroker()
	}
	distance := func(t *target) topology.Distance {
		return p.options.Locality.Tier(p.options.Topology.Distance(room, t.room))
	}
	for nearest := topology.SameRoom; ; nearest++ {
		var pool clusterState
		for _, s := range p.clusters {
			fit := s.only(func(t *target) bool { return t.condition == p.best && distance(t) == nearest })
			if len(pool.targets) == 0 || !p.options.Listed {
				pool.targets, pool.queues = append(pool.targets, fit.targets...), append(pool.queues, fit.queues...)
			}
		}
		if len(pool.targets) > 0 {
			return pool.choose(p.selector(p.tier(room, nearest)), "")
		}
	}
}

// tier leaves the room out of the farthest tier, which is the only one that an unknown room reaches.
// Otherwise each room that a producer made up would get a selector of its own, without bound.
func (p *plan) tier(room string, distance topology.Distance) tier {
	if distance == topology.Far {
		room = ""
	}
	return tier{distance, room}
}

// noBroker returns a placement that says why no broker can be used.
func (p *plan) noBroker() placement {
	for _, s := range p.primary.clusters {
		if s.unknown == nil {
			return placement{target: s.targets[0]}
		}
	}
	if len(p.primary.clusters) > 0 {
		return placement{target: p.primary.clusters[0].unknown}
	}
	err := fmt.Errorf("no broker of the topic is in the rooms %q; check the route's rooms, and the topology", p.options.Rooms)
	return placement{target: &target{condition: down, cause: unavailable("", err)}}
}

func (p *plan) anyHealthy(but *target) bool {
	return slices.ContainsFunc(p.clusters, func(s *clusterState) bool {
		return slices.ContainsFunc(s.targets, func(t *target) bool { return t != but && t.condition == healthy })
	})
}

// only returns a part that has no route or view, and is just for choosing from.
func (s *clusterState) only(keep func(*target) bool) *clusterState {
	part := &clusterState{name: s.name}
	for _, t := range s.targets {
		if keep(t) {
			part.targets, part.queues = append(part.targets, t), append(part.queues, t.queues...)
		}
	}
	return part
}

func (s *clusterState) choose(choose selector.Func, key string) placement {
	if s.unknown != nil {
		return placement{target: s.unknown}
	}
	chosen := choose(key, s.queues)
	for _, t := range s.targets {
		// Brokers of two clusters may share a name, so the pointer decides.
		if t.queueWithID(chosen.QueueId) == chosen {
			return placement{t, chosen}
		}
	}
	panic("rocketmq: a selector returned a queue that it was not given")
}

// clusterChoice gives each order key one of some clusters.
type clusterChoice struct {
	clusters []*clusterState
	// asQueues has a made-up queue for each cluster, so that a queue selector can choose among them.
	asQueues []*queue
}

func (c *clusterChoice) add(s *clusterState) {
	// No real queue has this id, so a key's cluster says nothing about its queue there.
	c.clusters, c.asQueues = append(c.clusters, s), append(c.asQueues, &queue{BrokerName: s.name, QueueId: -1})
}

func (c *clusterChoice) of(key string, listed bool) *clusterState {
	if listed || len(c.clusters) == 1 {
		return c.clusters[0]
	}
	return c.clusters[slices.Index(c.asQueues, selector.Rendezvous()(key, c.asQueues))]
}
