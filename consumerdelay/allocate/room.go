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
