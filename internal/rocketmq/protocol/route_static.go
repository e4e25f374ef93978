package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A static topic, which RocketMQ 5 has, keeps a fixed number of logical queues while an operator moves
// them among brokers. Requests name a logical queue's id, and go to the broker that hosts it now. Any
// other broker answers [CodeNotLeader].

// logicalPrefix starts the broker name that Java's client makes up for logical queues.
const logicalPrefix = "__syslo__"

// queueMapping is the logical queues that one broker has claimed. A name server keeps it after the broker
// has left, so two brokers may claim a queue. The later epoch then wins.
type queueMapping struct {
	Topic string `json:"topic"`
	// Scope sets a static topic apart from one of the same name in another cluster.
	Scope string `json:"scope"`
	Total uint16 `json:"totalQueues"`
	Epoch int64  `json:"epoch"`
	// Hosted has the broker's own queue id for each logical one.
	Hosted map[int]int `json:"currIdMap"`
}

func (m queueMapping) queue(id int) Queue {
	return Queue{Topic: m.Topic, BrokerName: logicalPrefix + strings.TrimPrefix(m.Scope, "__"), QueueId: id}
}

// withLogical gives the brokers their logical queues, and adds the hosts that the route doesn't list.
func withLogical(brokers []Broker, mappings map[string]queueMapping) ([]Broker, error) {
	hosts := map[Queue]string{}
	byEpoch := func(a, b string) int {
		return cmp.Or(cmp.Compare(mappings[a].Epoch, mappings[b].Epoch), strings.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(mappings), byEpoch) {
		mapping := mappings[name]
		// Each broker repeats the total, so most find its last queue known already.
		for id := int(mapping.Total) - 1; id >= 0 && hosts[mapping.queue(id)] == ""; id-- {
			unclaimed := mapping.queue(id)
			hosts[unclaimed] = unclaimed.BrokerName
		}
		if len(hosts) > MaxQueues {
			return nil, fmt.Errorf("it has more than %d queues", MaxQueues)
		}
		for id := range mapping.Hosted {
			if queue := mapping.queue(id); hosts[queue] != "" && name != "" {
				hosts[queue] = name
			}
		}
	}

	hosted := map[string][]Queue{}
	for _, queue := range slices.SortedFunc(maps.Keys(hosts), compareQueues) {
		hosted[hosts[queue]] = append(hosted[hosts[queue]], queue)
	}
	for i, b := range brokers {
		brokers[i].Logical = hosted[b.Name]
		delete(hosted, b.Name)
	}
	for name, queues := range hosted {
		brokers = append(brokers, Broker{Name: name, Logical: queues})
	}
	return brokers, nil
}

func compareQueues(a, b Queue) int {
	return cmp.Or(strings.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
}

// IsStatic reports whether a route is that of a static topic.
func IsStatic(route []Broker) bool {
	return slices.ContainsFunc(route, func(b Broker) bool { return len(b.Logical) > 0 })
}

// IsUnknownHost reports whether b only stands in for the hosts of the logical queues that no broker has
// claimed. That happens when a name server restarts while a broker is down.
func (b Broker) IsUnknownHost() bool { return strings.HasPrefix(b.Name, logicalPrefix) }

// LogicalQueues returns all the queues of a static topic as Java's client lists them, by id. It returns
// nil for any other topic.
func LogicalQueues(route []Broker) []*Queue {
	var queues []*Queue
	for _, b := range route {
		for i := range b.Logical {
			queues = append(queues, &b.Logical[i])
		}
	}
	slices.SortFunc(queues, func(a, b *Queue) int { return compareQueues(*a, *b) })
	return queues
}
