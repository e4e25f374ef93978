package destination

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/config/setting"
)

// Selectors say how a route to RocketMQ chooses a queue for each message.
type Selectors struct {
	// Keyed chooses for messages with an order key.
	Keyed selector.Func
	// Unkeyed makes a selector for the other messages. Each topic gets its own, since one can have state.
	Unkeyed func() selector.Func
	// MachineRoom confines both to the brokers of some rooms.
	MachineRoom bool
	// KeyedName and UnkeyedName are the names of the two, given or default.
	KeyedName, UnkeyedName string
	// NamesUnkeyed is set if UnkeyedName was given, and is not the default.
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
		switch name := setting.Normalize(written); {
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

func selectors(target *Selectors) pflag.Value {
	parse := func(text string) (Selectors, error) {
		names, err := setting.SplitDistinct(text, setting.NotEmpty)
		if err != nil {
			return Selectors{}, err
		}
		return ParseSelectors(names)
	}
	format := func(s Selectors) string {
		names := []string{s.KeyedName, s.UnkeyedName}
		if s.MachineRoom {
			names = append(names, machineRoomSelector)
		}
		return strings.Join(names, ",")
	}
	return setting.New(target, setting.ListType, parse, format)
}
