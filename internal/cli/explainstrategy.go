package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/topology"
)

// This file builds the allocation strategy that the flags of "explain group" describe.

// maxRingPoints bounds members times virtual nodes, for consistent-hash. Each member builds the whole
// ring, so the work is this times the members again.
const maxRingPoints = 50_000

var (
	strategyNames      = []string{"averagely", "circle", "machine-room", "nearby", "locality", "consistent-hash", "config"}
	innerStrategyNames = []string{"averagely", "circle", "consistent-hash"}
)

func oneOf(names []string) func(string) error {
	return func(name string) error {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%.40q is not a choice; use one of: %s", name, strings.Join(names, ", "))
		}
		return nil
	}
}

func (f *groupFlags) topology() (t topology.Topology, err error) {
	if t.Brokers, err = f.pairs("broker-rooms", "BROKER=ROOM", f.brokerRooms); err != nil {
		return t, err
	}
	if t.Clients, err = f.pairs("member-rooms", "ID=ROOM", f.memberRooms); err != nil {
		return t, err
	}
	t.Regions, err = f.pairs("regions", "ROOM=REGION", f.regions)
	return t, err
}

func (f *groupFlags) buildStrategy(name string, rooms topology.Topology) (allocate.Strategy, error) {
	switch name {
	case "circle":
		return allocate.Circle(), nil
	case "machine-room":
		if len(f.rooms) == 0 {
			return nil, usagef("machine-room needs --rooms, such as --rooms hz,sh")
		}
		return allocate.MachineRoom(rooms, f.rooms), nil
	case "nearby", "locality":
		return f.byDistance(rooms)
	case "consistent-hash":
		if f.topic == "" {
			return nil, usagef("consistent-hash needs --topic, because the topic's name is part of each queue's hash")
		}
		if max(len(f.members), len(f.newMembers))*f.virtualNodes > maxRingPoints {
			return nil, usagef("members times --virtual-nodes may be at most %d; give fewer of either", maxRingPoints)
		}
		return allocate.ConsistentHash(f.virtualNodes), nil
	case "config":
		return f.byConfig()
	}
	return allocate.Averagely(), nil
}

// byDistance builds nearby or locality, which both give a queue to the members closest to it.
func (f *groupFlags) byDistance(rooms topology.Topology) (allocate.Strategy, error) {
	inner, err := f.buildStrategy(f.inner, rooms)
	switch {
	case err != nil:
		return nil, err
	case f.strategy == "nearby":
		return allocate.Nearby(rooms, inner), nil
	case f.share:
		return allocate.Locality(rooms, topology.RegionFirst, inner), nil
	}
	return allocate.Locality(rooms, topology.RoomFirst, inner), nil
}

// byConfig builds one strategy for the whole group. In a real one, each member has only its own list.
func (f *groupFlags) byConfig() (allocate.Strategy, error) {
	if len(f.assign) == 0 {
		return nil, usagef("config needs --assign, such as --assign A=broker-a:0,A=broker-a:1,B=broker-a:2")
	}
	lists := map[string][]primitive.MessageQueue{}
	for _, item := range f.assign {
		member, queue, isPair := cutPair(item)
		broker, id, isQueue := cutNumber(queue)
		if !isPair || !isQueue {
			return nil, usagef("%s: %.80q is not ID=BROKER:QUEUE; write it as A=broker-a:0", f.source("assign"), item)
		}
		lists[member] = append(lists[member], primitive.MessageQueue{Topic: f.topic, BrokerName: broker, QueueId: id})
	}
	return func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		return allocate.ByConfig(lists[self])(group, self, queues, members)
	}, nil
}

// notes lists what is likely to be a mistake: a flag that has no effect, or a room that is unknown.
func (f *groupFlags) notes(rooms topology.Topology, queues []*primitive.MessageQueue) (notes []string) {
	byDistance := f.strategy == "nearby" || f.strategy == "locality"
	for _, option := range []struct {
		flag string
		used bool
	}{
		{"rooms", f.strategy == "machine-room"},
		{"broker-rooms", f.strategy == "machine-room" || byDistance},
		{"member-rooms", byDistance},
		{"regions", f.strategy == "locality"},
		{"share", f.strategy == "locality"},
		{"inner", byDistance},
		{"virtual-nodes", f.strategy == "consistent-hash" || byDistance && f.inner == "consistent-hash"},
		{"assign", f.strategy == "config"},
	} {
		if !option.used && f.set.Changed(option.flag) {
			notes = append(notes, fmt.Sprintf("%s ignores %s.", f.strategy, f.source(option.flag)))
		}
	}
	effect, usesRooms := map[string]string{
		"locality": "It counts as far from every room.", "nearby": "A Java member would stop rebalancing.", "machine-room": "Its queues go unread.",
	}[f.strategy]
	if !usesRooms {
		return notes
	}
	members := slices.Concat(f.members, f.newMembers)
	if i := slices.IndexFunc(members, func(id string) bool { return rooms.ClientRoom(id) == "" }); i >= 0 && byDistance {
		notes = append(notes, fmt.Sprintf("%s has no room in --member-rooms. %s", members[i], effect))
	}
	if i := slices.IndexFunc(queues, func(q *primitive.MessageQueue) bool { return rooms.BrokerRoom(q.BrokerName) == "" }); i >= 0 {
		notes = append(notes, fmt.Sprintf("%s has no room in its name or in --broker-rooms. %s", queues[i].BrokerName, effect))
	}
	return notes
}
