package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/topology"
)

func TestABrokersRoomIsInTheTableOrInItsName(t *testing.T) {
	rooms := topology.Topology{Brokers: map[string]string{"broker-a": "bj", "hz@moved": "sh"}}
	for broker, room := range map[string]string{
		"broker-a": "bj", "hz@moved": "sh", "hz@a": "hz", "hz@a@": "hz", "hz2@a": "hz2",
		"broker-b": "", "hz": "", "hz@": "", "hz@a@b": "", "hz@@a": "", "@a": "", "": "",
	} {
		assert.Equal(t, room, rooms.BrokerRoom(broker), broker)
	}
}

func TestAClientsRoomIsThatOfTheNarrowestEntry(t *testing.T) {
	rooms := topology.Topology{Clients: map[string]string{
		"10.0.0.0/8": "wide", "10.1.0.0/16": "narrow", "10.1.0.9/16": "respelt",
		"10.1.0.7": "host", "10.1.0.7@blue": "id", "fd00::/8": "six", "web-1": "named",
	}}
	for id, room := range map[string]string{
		"10.2.0.1@1": "wide", "10.1.0.1@1": "narrow", "10.1.0.7@green": "host", "10.1.0.7@blue": "id",
		"fd00::1@1@unit": "six", "web-1@1": "named", "192.168.0.1@1": "", "web-2@1": "", "": "",
	} {
		assert.Equal(t, room, rooms.ClientRoom(id), id)
	}
}

func TestEachPolicyHasItsTiers(t *testing.T) {
	const room, region, far = topology.SameRoom, topology.SameRegion, topology.Far
	rooms := topology.Topology{Regions: map[string]string{"hz": "east", "sh": "east", "bj": "north"}}
	pairs := [][2]string{{"hz", "hz"}, {"hz", "sh"}, {"hz", "bj"}, {"hz", ""}, {"", ""}, {"gz", "gz"}, {"gz", "sz"}}
	for policy, want := range map[topology.Policy][]topology.Distance{
		topology.RoomFirst:   {room, region, far, far, far, room, far},
		topology.RegionFirst: {region, region, far, far, far, region, far},
		topology.All:         {far, far, far, far, far, far, far},
	} {
		for i, pair := range pairs {
			assert.Equal(t, want[i], policy.Tier(rooms.Distance(pair[0], pair[1])), "policy %d, rooms %q", policy, pair)
		}
	}
}
