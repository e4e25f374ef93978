// Package topology says which machine room (a data centre or availability zone) a broker or a client
// is in, which region a room is in, and so how near two of them are. It does no I/O.
package topology

import (
	"net/netip"
	"strings"
)

// Topology is a map of machine rooms. The zero value knows only the rooms that
// brokers carry in their names. An empty room or region means that it is unknown.
//
// Its methods only read the tables, so it is safe for concurrent use.
type Topology struct {
	// Brokers gives the room of each broker whose name doesn't.
	Brokers map[string]string
	// Clients gives the room of a client by its whole id, its IP address, or
	// its network, such as 10.1.0.0/16.
	Clients map[string]string
	// Regions gives the region of a room.
	Regions map[string]string
}

// BrokerRoom returns the room in the table, or else the one in a name of the
// form room@name. It reads that form as the Java client does: hz@a@b and hz@
// name no room, and hz@a@ does.
func (t Topology) BrokerRoom(broker string) string {
	if room, ok := t.Brokers[broker]; ok {
		return room
	}
	room, name, found := strings.Cut(strings.TrimRight(broker, "@"), "@")
	if !found || strings.Contains(name, "@") {
		return ""
	}
	return room
}

// ClientRoom returns the room of a client whose id is address@instance, from
// the narrowest entry of the table that covers it.
func (t Topology) ClientRoom(id string) string {
	if room, ok := t.Clients[id]; ok {
		return room
	}
	host, _, _ := strings.Cut(id, "@")
	if room, ok := t.Clients[host]; ok {
		return room
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return ""
	}
	narrowest, bits := "", -1
	for entry := range t.Clients {
		network, err := netip.ParsePrefix(entry)
		if err != nil || !network.Contains(addr) {
			continue
		}
		// Every member of a group must reach the same answer, even where two entries spell one network.
		if network.Bits() > bits || network.Bits() == bits && entry < narrowest {
			narrowest, bits = entry, network.Bits()
		}
	}
	if bits < 0 {
		return ""
	}
	return t.Clients[narrowest]
}

// Distance is how far apart two rooms are. A smaller one is nearer.
type Distance uint8

// The distances.
const (
	SameRoom Distance = iota
	SameRegion
	Far
)

// Distance returns how far apart two rooms are. An unknown room is far from every room.
func (t Topology) Distance(a, b string) Distance {
	switch region := t.Regions[a]; {
	case a == "" || b == "":
		return Far
	case a == b:
		return SameRoom
	case region != "" && region == t.Regions[b]:
		return SameRegion
	default:
		return Far
	}
}

// Policy sorts the rooms around one room into tiers. Traffic stays in the
// nearest tier that can take it.
type Policy uint8

// The policies.
const (
	// RoomFirst prefers the room itself, then its region, then anywhere.
	RoomFirst Policy = iota
	// RegionFirst prefers the whole region, then anywhere.
	RegionFirst
	// All has one tier.
	All
)

// Tier returns the distance that the policy counts d as. Rooms with the same
// tier are equally good.
func (p Policy) Tier(d Distance) Distance {
	switch p {
	case RoomFirst:
		return d
	case RegionFirst:
		return max(d, SameRegion)
	default:
		return Far
	}
}
