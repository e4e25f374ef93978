package allocate_test

import (
	"testing"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/topology"
)

// The assignments in this file are those that Java RocketMQ's strategies give, in their order.

// As text, .10 sorts before .8.
const ten, eleven, eight, nine = "10.0.0.10@x", "10.0.0.11@x", "10.0.0.8@x", "10.0.0.9@x"

const threeRooms = "bj@broker-a:4,hz@broker-b:5,sh@broker-c:3"

func TestAveragelyAgreesWithJava(t *testing.T) {
	assertShares(t, allocate.Averagely(), route("orders", "a:4,b:4"),
		map[string]string{ten: "a:0 a:1 a:2", eight: "a:3 b:0 b:1", nine: "b:2 b:3"})
	assertShares(t, allocate.Averagely(), route("orders", "a:1"), map[string]string{ten: "a:0", eight: "", nine: ""})
}

func TestCircleAgreesWithJava(t *testing.T) {
	assertShares(t, allocate.Circle(), route("orders", "a:4,b:4"),
		map[string]string{ten: "a:0 a:3 b:2", eight: "a:1 b:0 b:3", nine: "a:2 b:1"})
}

func TestListsAreSortedAsJavaSortsThem(t *testing.T) {
	assertShares(t, allocate.Averagely(), route("orders", "a:2"), map[string]string{"😀": "a:0", "￥": "a:1"})
	assertShares(t, allocate.Averagely(), route("orders", "😀:1,￥:1"), map[string]string{"A": "😀:0", "B": "￥:0"})
	assertShares(t, allocate.Circle(), route("orders", "a:11"),
		map[string]string{"A": "a:0 a:2 a:4 a:6 a:8 a:10", "B": "a:1 a:3 a:5 a:7 a:9"})
}

func TestMachineRoomAgreesWithJava(t *testing.T) {
	in := func(rooms ...string) allocate.Strategy { return allocate.MachineRoom(topology.Topology{}, rooms) }
	assertShares(t, in("sh", "hz"), route("orders", threeRooms), map[string]string{
		ten:   "hz@broker-b:0 hz@broker-b:1 sh@broker-c:1",
		eight: "hz@broker-b:2 hz@broker-b:3 sh@broker-c:2",
		nine:  "hz@broker-b:4 sh@broker-c:0",
	})
	assertShares(t, in("sh"), route("orders", threeRooms),
		map[string]string{ten: "sh@broker-c:0", eleven: "sh@broker-c:1", eight: "sh@broker-c:2", nine: ""})
	assertShares(t, in("gz"), route("orders", threeRooms), map[string]string{eight: "", nine: ""})
	assertShares(t, in("hz"), route("orders", "x:2,hz:2,hz2@c:3,hz@a:5,hz@a@b:2"),
		map[string]string{eight: "hz@a:0 hz@a:1 hz@a:4", nine: "hz@a:2 hz@a:3"})
}

func TestNearbyAgreesWithJava(t *testing.T) {
	with := func(rooms map[string]string) allocate.Strategy {
		return allocate.Nearby(topology.Topology{Clients: rooms}, nil)
	}
	assertShares(t, with(map[string]string{ten: "hz", eleven: "sz", eight: "hz", nine: "gz"}), route("orders", threeRooms), map[string]string{
		ten:    "hz@broker-b:0 hz@broker-b:1 hz@broker-b:2 bj@broker-a:0 sh@broker-c:0",
		eleven: "bj@broker-a:1 sh@broker-c:1",
		eight:  "hz@broker-b:3 hz@broker-b:4 bj@broker-a:2 sh@broker-c:2",
		nine:   "bj@broker-a:3",
	})
	// The room hz sorts before hz2, though its broker sorts after.
	assertShares(t, with(map[string]string{"10.0.0.0/24": "bj"}), route("orders", "bj@a:3,bj@b:4,hz2@d:1,hz@c:1"),
		map[string]string{ten: "bj@a:0 bj@a:1 bj@a:2 hz@c:0 hz2@d:0", eight: "bj@b:0 bj@b:1", nine: "bj@b:2 bj@b:3"})
}

func TestConsistentHashAgreesWithJava(t *testing.T) {
	assertShares(t, allocate.ConsistentHash(0), route("payments", "broker-a:4,broker-b:8"), map[string]string{
		ten:   "broker-b:1",
		eight: "broker-a:0 broker-a:3 broker-b:0 broker-b:3 broker-b:5 broker-b:6 broker-b:7",
		nine:  "broker-a:1 broker-a:2 broker-b:2 broker-b:4",
	})
	assertShares(t, allocate.ConsistentHash(12), route("orders", threeRooms), map[string]string{
		"10.0.0.1@杭州": "bj@broker-a:1 hz@broker-b:0 hz@broker-b:3 sh@broker-c:0 sh@broker-c:2",
		"10.0.0.2@😀":  "bj@broker-a:0 bj@broker-a:3 hz@broker-b:1",
		"10.0.0.3@a":  "bj@broker-a:2 hz@broker-b:2 hz@broker-b:4 sh@broker-c:1",
	})
}

func TestAQueueThatHashesExactlyToAPointBelongsToIt(t *testing.T) {
	assertShares(t, allocate.ConsistentHash(1), route("orders-3792", "broker-a:4,broker-b:4"), map[string]string{
		"10.0.0.5@5883": "broker-a:1 broker-b:0 broker-b:3", eight: "broker-b:1 broker-b:2", nine: "broker-a:0 broker-a:2 broker-a:3",
	})
}

func TestOfTwoMembersOnOnePointTheLaterHasIt(t *testing.T) {
	assertShares(t, allocate.ConsistentHash(1), route("orders", "broker-a:4,broker-b:4"), map[string]string{
		"10.0.0.6@56611": "",
		"10.0.0.6@73955": "broker-a:0 broker-a:2 broker-b:0 broker-b:2",
		eight:            "broker-a:1 broker-a:3 broker-b:1 broker-b:3",
	})
}
