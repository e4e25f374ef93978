package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/delayd/delayd/dispatch/selector"
)

// Selectors is how a route chooses queues.
type Selectors struct {
	// Keyed chooses for messages with an order key.
	Keyed selector.Func
	// Unkeyed makes what chooses for the rest, which may keep a turn of its own.
	Unkeyed func() selector.Func
	// MachineRoom confines both to the brokers of some rooms.
	MachineRoom bool
	// KeyedName and UnkeyedName are the names of the two, given or default.
	KeyedName, UnkeyedName string
	// NamesUnkeyed says that the second was given.
	NamesUnkeyed bool
}

const machineRoomSelector = "machine-room"

var (
	keyedSelectors = map[string]func() selector.Func{
		"hash":        selector.Hash,
		"hash-fnv":    selector.HashFNV,
		"broker-hash": selector.BrokerHash,
		"rendezvous":  selector.Rendezvous,
	}
	unkeyedSelectors = map[string]func() selector.Func{
		"round-robin": selector.RoundRobin,
		"random":      selector.Random,
	}
)

// SelectorNames lists what [ParseSelectors] accepts.
func SelectorNames() []string {
	return []string{"hash", "hash-fnv", "broker-hash", "rendezvous", "round-robin", "random", machineRoomSelector}
}

// ParseSelectors takes at most one selector for messages with an order key, one
// for those without, and machine-room. What is not named keeps its default, so
// random never breaks a key's order.
func ParseSelectors(names []string) (Selectors, error) {
	var s Selectors
	for _, written := range names {
		switch name := plain(written); {
		case name == machineRoomSelector:
			s.MachineRoom = true
		case keyedSelectors[name] != nil:
			if s.KeyedName != "" && s.KeyedName != name {
				return Selectors{}, fmt.Errorf("%s and %s both choose for messages with an order key; keep one", s.KeyedName, name)
			}
			s.KeyedName = name
		case unkeyedSelectors[name] != nil:
			if s.UnkeyedName != "" && s.UnkeyedName != name {
				return Selectors{}, fmt.Errorf("%s and %s both choose for messages with no order key; keep one", s.UnkeyedName, name)
			}
			s.UnkeyedName, s.NamesUnkeyed = name, true
		default:
			return Selectors{}, fmt.Errorf("there is no selector %.40q; use one of: %s", written, strings.Join(SelectorNames(), ", "))
		}
	}
	s.KeyedName, s.UnkeyedName = cmp.Or(s.KeyedName, "hash"), cmp.Or(s.UnkeyedName, "round-robin")
	s.Keyed, s.Unkeyed = keyedSelectors[s.KeyedName](), unkeyedSelectors[s.UnkeyedName]
	return s, nil
}
