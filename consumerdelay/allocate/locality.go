package allocate

import (
	"slices"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
	"github.com/delayd/delayd/topology"
)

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
