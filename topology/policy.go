package topology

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
