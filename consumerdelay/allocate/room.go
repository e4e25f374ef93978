package allocate

import (
	"maps"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
	"github.com/delayd/delayd/internal/rocketmq/javatext"
	"github.com/delayd/delayd/topology"
)

// MachineRoom returns Java's AllocateMessageQueueByMachineRoom. The group reads
// only the brokers that t puts in one of the rooms, and leaves the rest unread.
// Assignments differ by at most one queue. Java knows only names of the form
// room@name, so a mixed group passes the zero Topology.
//
// As in Java, the retry topic is confined to the same rooms. That is enough,
// because a failed message goes back to the broker that it came from. Only a
// Java member that can't send it back there may put it in another room.
//
// MachineRoom panics if there are no rooms, or one is empty.
func MachineRoom(t topology.Topology, rooms []string) Strategy {
	if len(rooms) == 0 || slices.Contains(rooms, "") {
		panic("allocate: MachineRoom got no room, or an empty one: name the rooms whose brokers the group reads")
	}
	rooms = slices.Clone(rooms)
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		queues = slices.DeleteFunc(queues, func(q *primitive.MessageQueue) bool { return !slices.Contains(rooms, t.BrokerRoom(q.BrokerName)) })
		index, each := slices.Index(members, self), len(queues)/len(members)
		assigned := slices.Clone(queues[index*each : (index+1)*each])
		if spare := queues[each*len(members):]; index < len(spare) {
			assigned = append(assigned, spare[index])
		}
		return assigned
	})
}

// Nearby returns Java's AllocateMachineRoomNearby, with t as its resolver. Each
// room's queues are split by inner among the members in that room, or among all
// members if it has none. A nil inner means [Averagely].
//
// The brokers whose room is unknown count as one room without members, and a
// member whose room is unknown reads only from such rooms. Java throws at either,
// and stops rebalancing the topic, so a mixed group must know every room.
func Nearby(t topology.Topology, inner Strategy) Strategy {
	if inner == nil {
		inner = Averagely()
	}
	return sorted.Inputs(func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		queuesIn := groupBy(queues, func(q *primitive.MessageQueue) string { return t.BrokerRoom(q.BrokerName) })
		membersIn := groupBy(members, t.ClientRoom)
		delete(membersIn, "")

		var assigned []*primitive.MessageQueue
		if ownRoom := t.ClientRoom(self); ownRoom != "" && len(queuesIn[ownRoom]) > 0 {
			assigned = append(assigned, inner(group, self, queuesIn[ownRoom], membersIn[ownRoom])...)
		}
		for _, room := range slices.SortedFunc(maps.Keys(queuesIn), javatext.Compare) {
			if len(membersIn[room]) == 0 {
				assigned = append(assigned, inner(group, self, queuesIn[room], members)...)
			}
		}
		return assigned
	})
}

func groupBy[T any](items []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		name := key(item)
		groups[name] = append(groups[name], item)
	}
	return groups
}

// Locality returns a strategy that gives each queue to the members nearest to
// its broker, and lets inner split it among them. A nil inner means [Averagely].
//
//   - [topology.RoomFirst]: the members in the broker's room; if there are none,
//     those in its region; else all.
//   - [topology.RegionFirst] is for when a room's own members can't keep up: all the
//     members in the broker's region; else all.
//   - [topology.All]: all, which is inner alone.
//
// An unknown room is far from every room. So any member may read a broker that t
// doesn't place, and a member that it doesn't place reads only what no member is near.
//
// Unlike [Nearby], it splits together all the rooms that have the same readers,
// so that the first member doesn't get the spare queue of each.
func Locality(t topology.Topology, policy topology.Policy, inner Strategy) Strategy {
	if inner == nil {
		inner = Averagely()
	}
	return sorted.Inputs(func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		var assigned []*primitive.MessageQueue
		for _, p := range pools(t, policy, queues, members) {
			if slices.Contains(p.readers, self) {
				assigned = append(assigned, inner(group, self, p.queues, p.readers)...)
			}
		}
		return assigned
	})
}

// pool is the queues that have the same nearest members.
type pool struct {
	readers []string
	queues  []*primitive.MessageQueue
}

// pools groups the queues by their nearest members. It keeps the order of both lists.
func pools(t topology.Topology, policy topology.Policy, queues []*primitive.MessageQueue, members []string) []pool {
	var all []pool
	poolOf := map[string]int{} // by room
	for _, queue := range queues {
		room := t.BrokerRoom(queue.BrokerName)
		at, known := poolOf[room]
		if !known {
			readers := nearest(t, policy, room, members)
			at = slices.IndexFunc(all, func(p pool) bool { return slices.Equal(p.readers, readers) })
			if at < 0 {
				at, all = len(all), append(all, pool{readers: readers})
			}
			poolOf[room] = at
		}
		all[at].queues = append(all[at].queues, queue)
	}
	return all
}

// nearest returns the members in the first tier around the room that has any.
func nearest(t topology.Topology, policy topology.Policy, room string, members []string) []string {
	var found []string
	best := topology.Far
	for _, member := range members {
		switch tier := policy.Tier(t.Distance(room, t.ClientRoom(member))); {
		case tier < best:
			best, found = tier, []string{member}
		case tier == best:
			found = append(found, member)
		}
	}
	return found
}
