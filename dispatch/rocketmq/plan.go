package rocketmq

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/topology"
)

// condition is how fit a broker is for a topic. A smaller one is better.
type condition uint8

const (
	healthy condition = iota
	// A shaky broker has just failed, or is slow to answer. It gets only what has nowhere better to go.
	shaky
	// A broker that is down gets nothing.
	down
)

// target is a broker as one attempt sees it.
type target struct {
	seat
	route      *route
	condition  condition
	trouble    message.Outcome
	failingFor time.Duration
	// undecided says that a trial or a first lookup is under way. That is no reason for a key to move.
	undecided bool
}

// site is a cluster as one attempt sees it.
type site struct {
	name    string
	targets []*target
	// queues are those of all the targets.
	queues []*queue
	// unknown stands for the brokers of a cluster in which the topic has never been seen.
	unknown *target
}

// slot is where a message goes. If the target is down, it is why the message waits.
type slot struct {
	*target
	queue *queue
}

// tier is the brokers at one distance from a room or region.
type tier struct {
	distance topology.Distance
	around   string
}

// plan decides where messages go. It does no I/O, and is for one goroutine.
type plan struct {
	options  *Options
	sites    []*site
	selector func(tier) selector.Func
	// best is the condition of the fittest broker.
	best condition
	// homes are the clusters that keys belong to, and refuges those that they can move to.
	homes, refuges clusterChoice
	// left is a broker that this plan has moved a key off.
	left *target
}

func newPlan(options *Options, sites []*site, selector func(tier) selector.Func) *plan {
	p := &plan{options: options, sites: sites, selector: selector, best: down}
	for _, s := range sites {
		// A cluster with no broker in the allowed rooms has no keys.
		if len(s.targets) > 0 || s.unknown != nil {
			p.homes.add(s)
		}
		for _, t := range s.targets {
			p.best = min(p.best, t.condition)
		}
	}
	return p
}

// forKey returns the key's own queue, unless its broker is failing and the key may move.
func (p *plan) forKey(key string) slot {
	if len(p.homes.sites) == 0 {
		return p.nowhere()
	}
	home := p.homes.of(key, p.options.Listed).choose(p.options.Keyed, key)
	if p.keepsKeys(home.target) {
		return home
	}
	if p.left == nil {
		for _, s := range p.sites {
			if fit := s.only(p.keepsKeys); len(fit.targets) > 0 {
				p.refuges.add(fit)
			}
		}
	}
	p.left = home.target
	// By rendezvous, so that a second failure doesn't move this key again.
	return p.refuges.of(key, p.options.Listed).choose(selector.Rendezvous(), key)
}

// keepsKeys reports whether keys stay with a broker, if only to wait. Keys that have moved to it do the same.
func (p *plan) keepsKeys(t *target) bool {
	return t.condition == p.best || t.undecided || !p.options.Move && t.failingFor < p.options.MaxWait
}

// forRoom returns the next queue for messages with no order key from a room.
func (p *plan) forRoom(room string) slot {
	if p.best == down {
		return p.nowhere()
	}
	distance := func(t *target) topology.Distance {
		return p.options.Locality.Tier(p.options.Topology.Distance(room, t.room))
	}
	for nearest := topology.SameRoom; ; nearest++ {
		var pool site
		for _, s := range p.sites {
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

// tier names no room that only a message knows of, so tiers are few.
func (p *plan) tier(room string, distance topology.Distance) tier {
	if distance == topology.Far {
		room = ""
	}
	return tier{distance, room}
}

// nowhere says why no broker can be used.
func (p *plan) nowhere() slot {
	for _, s := range p.homes.sites {
		if s.unknown == nil {
			return slot{target: s.targets[0]}
		}
	}
	if len(p.homes.sites) > 0 {
		return slot{target: p.homes.sites[0].unknown}
	}
	err := fmt.Errorf("no broker of the topic is in the rooms %q; check the route's rooms, and the topology", p.options.Rooms)
	return slot{target: &target{condition: down, trouble: unavailable("", err)}}
}

// anyHealthy reports whether the topic can still flow without a broker.
func (p *plan) anyHealthy(but *target) bool {
	return slices.ContainsFunc(p.sites, func(s *site) bool {
		return slices.ContainsFunc(s.targets, func(t *target) bool { return t != but && t.condition == healthy })
	})
}

func (s *site) only(keep func(*target) bool) *site {
	part := &site{name: s.name}
	for _, t := range s.targets {
		if keep(t) {
			part.targets, part.queues = append(part.targets, t), append(part.queues, t.queues...)
		}
	}
	return part
}

func (s *site) choose(choose selector.Func, key string) slot {
	if s.unknown != nil {
		return slot{target: s.unknown}
	}
	chosen := choose(key, s.queues)
	for _, t := range s.targets {
		// Brokers of two clusters may share a name, so the pointer decides.
		if id := chosen.QueueId; id < len(t.queues) && t.queues[id] == chosen {
			return slot{t, chosen}
		}
	}
	panic("rocketmq: a selector returned a queue that it was not given")
}

// clusterChoice gives each order key one of some clusters.
type clusterChoice struct {
	sites []*site
	// ballots let a selector choose a cluster: each is a queue named after one.
	ballots []*queue
}

func (c *clusterChoice) add(s *site) {
	// No real queue has this id, so the choice of cluster doesn't sway that of a queue.
	c.sites, c.ballots = append(c.sites, s), append(c.ballots, &queue{BrokerName: s.name, QueueId: -1})
}

func (c *clusterChoice) of(key string, listed bool) *site {
	if listed || len(c.sites) == 1 {
		return c.sites[0]
	}
	return c.sites[slices.Index(c.ballots, selector.Rendezvous()(key, c.ballots))]
}
