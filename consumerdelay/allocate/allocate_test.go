package allocate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/topology"
)

// rooms places a member by the start of its id. The room gz has no broker, and lost is in no room.
var rooms = topology.Topology{
	Clients: map[string]string{"hz": "hz", "sh": "sh", "bj": "bj", "gz": "gz"},
	Regions: map[string]string{"hz": "east", "sh": "east", "bj": "north"},
}

var (
	anyRoute = rapid.Custom(func(t *rapid.T) (queues []*queue) {
		brokers := []string{"hz@a", "hz@b", "sh@a", "bj@a", "lost"}
		for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 99), 0, 60, rapid.ID).Draw(t, "queues") {
			queues = append(queues, &queue{Topic: "orders", BrokerName: brokers[n%len(brokers)], QueueId: n / len(brokers)})
		}
		return queues
	})
	anyMembers = rapid.SliceOfNDistinct(rapid.StringMatching(`(hz|sh|bj|gz|lost)@[0-9]{1,2}`), 1, 16, rapid.ID)
)

// strategies are those that cover every queue.
func strategies() map[string]allocate.Strategy {
	all := map[string]allocate.Strategy{}
	for name, inner := range map[string]allocate.Strategy{
		"averagely": allocate.Averagely(), "circle": allocate.Circle(), "hash": allocate.ConsistentHash(3),
	} {
		all[name] = inner
		all["nearby "+name] = allocate.Nearby(rooms, inner)
		all["locality "+name] = allocate.Locality(rooms, topology.RoomFirst, inner)
		all["share "+name] = allocate.Locality(rooms, topology.RegionFirst, inner)
	}
	return all
}

// ownersOf gives each member the lists in an order of its own, and fails if a queue has two owners.
func ownersOf(t *rapid.T, strategy allocate.Strategy, queues []*queue, members []string) map[queue]string {
	owners := map[queue]string{}
	for i, member := range members {
		turn := i % (len(queues) + 1)
		ownQueues, ownMembers := slices.Concat(queues[turn:], queues[:turn]), slices.Concat(members[i:], members[:i])
		queuesBefore, membersBefore := slices.Clone(ownQueues), slices.Clone(ownMembers)
		for _, q := range strategy("group", member, ownQueues, ownMembers) {
			require.NotContains(t, owners, *q, "it has two owners")
			owners[*q] = member
		}
		require.True(t, slices.Equal(queuesBefore, ownQueues) && slices.Equal(membersBefore, ownMembers), "the lists were changed")
	}
	return owners
}

func TestEveryQueueHasExactlyOneOwner(t *testing.T) {
	for name, strategy := range strategies() {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			queues := anyRoute.Draw(t, "route")
			owners := ownersOf(t, strategy, queues, anyMembers.Draw(t, "members"))
			require.Len(t, owners, len(queues))
			for _, q := range queues {
				require.NotEmpty(t, owners[*q])
			}
		}))
	}
}

func TestMachineRoomGivesOneOwnerToTheQueuesOfItsRoomsAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queues := anyRoute.Draw(t, "route")
		owners := ownersOf(t, allocate.MachineRoom(rooms, []string{"hz", "bj"}), queues, anyMembers.Draw(t, "members"))
		for _, q := range queues {
			require.Equal(t, strings.HasPrefix(q.BrokerName, "hz@") || q.BrokerName == "bj@a", owners[*q] != "")
		}
	})
}

func TestEvenSharesDifferByAtMostOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queues, members := anyRoute.Draw(t, "route"), anyMembers.Draw(t, "members")
		for _, strategy := range []allocate.Strategy{allocate.Averagely(), allocate.Circle(), allocate.MachineRoom(rooms, []string{"hz"})} {
			var sizes []int
			for _, share := range allocate.Split(strategy, "group", queues, members) {
				sizes = append(sizes, len(share))
			}
			require.LessOrEqual(t, slices.Max(sizes)-slices.Min(sizes), 1)
		}
	})
}

func TestConsistentHashMovesOnlyTheQueuesThatMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		strategy := allocate.ConsistentHash(rapid.IntRange(1, 20).Draw(t, "nodes"))
		queues, members := anyRoute.Draw(t, "route"), anyMembers.Draw(t, "members")
		fewerQueues := queues[:rapid.IntRange(0, len(queues)).Draw(t, "queues kept")]
		fewerMembers := members[:rapid.IntRange(1, len(members)).Draw(t, "members kept")]
		before := ownersOf(t, strategy, queues, members)
		for q, owner := range ownersOf(t, strategy, fewerQueues, fewerMembers) {
			if slices.Contains(fewerMembers, before[q]) {
				require.Equal(t, before[q], owner)
			}
		}
	})
}

func TestLocalityNeverPassesOverANearerMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := rapid.SampledFrom([]topology.Policy{topology.RoomFirst, topology.RegionFirst}).Draw(t, "policy")
		members := anyMembers.Draw(t, "members")
		for q, owner := range ownersOf(t, allocate.Locality(rooms, policy, nil), anyRoute.Draw(t, "route"), members) {
			tier := func(member string) topology.Distance {
				return policy.Tier(rooms.Distance(rooms.BrokerRoom(q.BrokerName), rooms.ClientRoom(member)))
			}
			for _, other := range members {
				require.LessOrEqual(t, tier(owner), tier(other))
			}
		}
	})
}

func TestLocalityTriesTheRoomThenTheRegionThenAnyone(t *testing.T) {
	near := allocate.Locality(rooms, topology.RoomFirst, nil)
	assertShares(t, near, route("orders", "hz@a:3"), map[string]string{"hz@1": "hz@a:0 hz@a:1 hz@a:2", "sh@1": "", "bj@1": ""})
	assertShares(t, near, route("orders", "hz@a:3"), map[string]string{"sh@1": "hz@a:0 hz@a:1 hz@a:2", "bj@1": ""})
	assertShares(t, near, route("orders", "hz@a:1,sh@a:1"), map[string]string{"bj@1": "hz@a:0", "lost@1": "sh@a:0"})
}

func TestTheShareModeLetsTheWholeRegionRead(t *testing.T) {
	assertShares(t, allocate.Locality(rooms, topology.RegionFirst, nil), route("orders", "hz@a:3"),
		map[string]string{"hz@1": "hz@a:0 hz@a:1", "sh@1": "hz@a:2", "bj@1": ""})
}

func TestByConfigGivesOnlyListedQueuesOfTheTopicAskedAbout(t *testing.T) {
	strategy := allocate.ByConfig([]queue{
		{Topic: "orders", BrokerName: "a", QueueId: 1}, {Topic: "orders", BrokerName: "gone"}, {Topic: "mail", BrokerName: "a"},
	})
	assertShares(t, strategy, route("orders", "a:2"), map[string]string{"A": "a:1"})
	assertShares(t, strategy, route("mail", "a:2"), map[string]string{"A": "a:0"})
	assertShares(t, strategy, route("other", "a:2"), map[string]string{"A": ""})
}

func TestByConfigDoesNotStrandTheRetryTopic(t *testing.T) {
	assertShares(t, allocate.ByConfig(nil), route("%RETRY%group", "a:1,b:1"), map[string]string{"A": "a:0", "B": "b:0"})
	assertShares(t, allocate.ByConfig(nil), route("%RETRY%group", "a:1,b:1"), map[string]string{"B": "a:0 b:0"})
}

func TestCheckFindsWhatIsUnreadOrReadTwice(t *testing.T) {
	queues := route("orders", "a:4")
	report := allocate.Check(queues, map[string][]*queue{
		"B": route("orders", "a:2"),
		"A": {queues[1], queues[2], queues[2]},
		"C": route("mail", "a:4"),
	})
	assert.Equal(t, allocate.Report{Unread: queues[3:], ReadTwice: []allocate.Overlap{{Queue: queues[1], Readers: []string{"A", "B"}}}}, report)
	assert.Zero(t, allocate.Check(queues, allocate.Split(allocate.Circle(), "group", queues, []string{"A", "B", "C"})))
}

func TestOddListsGiveNothingAndNoPanic(t *testing.T) {
	for name, strategy := range strategies() {
		assert.Empty(t, strategy("group", "A", nil, []string{"A"}), name)
		assert.Empty(t, strategy("group", "A", []*queue{nil}, []string{"A"}), name)
		assert.Empty(t, strategy("group", "A", route("orders", "a:4"), nil), name)
		assert.Empty(t, strategy("group", "A", route("orders", "a:4"), []string{"B"}), name)
		assert.Len(t, strategy("group", "A", route("orders", "a:4,a:4"), []string{"A", "A"}), 4, name)
	}
}

func TestASettingThatCouldNeverWorkIsRefusedAtOnce(t *testing.T) {
	for i, construct := range []func(){
		func() { allocate.ConsistentHash(-1) },
		func() { allocate.ConsistentHash(allocate.MaxVirtualNodes + 1) },
		func() { allocate.MachineRoom(rooms, nil) },
		func() { allocate.MachineRoom(rooms, []string{""}) },
	} {
		assert.Panics(t, construct, fmt.Sprint("case ", i))
	}
}
