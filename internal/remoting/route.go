package remoting

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxQueues bounds the queues of one topic in one cluster.
const MaxQueues = 65_536

// Broker is one broker's share of a topic.
type Broker struct {
	Name string
	// Master is the master's address, or empty if only slaves are running.
	Master string
	// The queues' ids count from 0. There are none without the permission, and
	// none to write without a master.
	ReadQueues, WriteQueues int
}

// stringOrBareKey finds the numbers that a name server writes as an object's
// keys, without quotes. It matches strings only so as to step over them.
var stringOrBareKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d+\s*:`)

func decodeRoute(body []byte) ([]Broker, error) {
	const masterID, mayWrite, mayRead = 0, 2, 4
	body = stringOrBareKey.ReplaceAllFunc(body, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte(strconv.Quote(strings.TrimRight(string(match), ": \t\r\n")) + ":")
	})
	var route struct {
		QueueDatas []struct {
			BrokerName                    string
			ReadQueueNums, WriteQueueNums uint16
			Perm                          int
		}
		BrokerDatas []struct {
			BrokerName  string
			BrokerAddrs map[int]string
		}
	}
	if err := json.Unmarshal(body, &route); err != nil {
		return nil, err
	}

	masters := make(map[string]string, len(route.BrokerDatas))
	for _, data := range route.BrokerDatas {
		masters[data.BrokerName] = data.BrokerAddrs[masterID]
	}
	var brokers []Broker
	total := 0
	for _, data := range route.QueueDatas {
		broker := Broker{Name: data.BrokerName, Master: masters[data.BrokerName]}
		if data.Perm&mayRead != 0 {
			broker.ReadQueues = int(data.ReadQueueNums)
		}
		if data.Perm&mayWrite != 0 && broker.Master != "" {
			broker.WriteQueues = int(data.WriteQueueNums)
		}
		if total += max(broker.ReadQueues, broker.WriteQueues); total > MaxQueues {
			return nil, fmt.Errorf("it has more than %d queues", MaxQueues)
		}
		brokers = append(brokers, broker)
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return strings.Compare(a.Name, b.Name) })
	return brokers, nil
}
