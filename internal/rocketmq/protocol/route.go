package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// MaxQueues bounds the queues of one topic in one cluster.
const MaxQueues = 65_536

// MasterID is the broker id of a master.
const MasterID = 0

// Broker is one broker's share of a topic.
type Broker struct {
	Name string
	// Master is the master's address, or empty if only slaves are running.
	Master string
	// Slaves are the others' addresses, by broker id.
	Slaves map[int64]string
	// The queues' ids count from 0. There are none without the permission, and
	// none to write without a master.
	ReadQueues, WriteQueues int
}

func DecodeRoute(body []byte) ([]Broker, error) {
	const mayWrite, mayRead = 2, 4
	var route struct {
		QueueDatas []struct {
			BrokerName                    string
			ReadQueueNums, WriteQueueNums uint16
			Perm                          int
		}
		BrokerDatas []struct {
			BrokerName  string
			BrokerAddrs map[int64]string
		}
	}
	if err := json.Unmarshal(QuoteKeys(body), &route); err != nil {
		return nil, err
	}

	addrs := make(map[string]map[int64]string, len(route.BrokerDatas))
	for _, data := range route.BrokerDatas {
		addrs[data.BrokerName] = data.BrokerAddrs
	}
	var brokers []Broker
	total := 0
	for _, data := range route.QueueDatas {
		broker := Broker{Name: data.BrokerName, Master: addrs[data.BrokerName][MasterID]}
		if delete(addrs[data.BrokerName], MasterID); len(addrs[data.BrokerName]) > 0 {
			broker.Slaves = addrs[data.BrokerName]
		}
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
