package protocol

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// MaxQueues bounds the queues of one topic in one cluster.
const MaxQueues = 65_536

// MasterID is the broker id of a master. Its slaves have the same name, and other ids.
const MasterID = 0

// Queue names one queue of a topic.
type Queue = primitive.MessageQueue

// Broker is one entry of a topic's route: a broker's addresses, and its queues of that topic.
type Broker struct {
	Name string
	// Master is the master's address, or empty if only slaves are running.
	Master string
	// Slaves are the others' addresses, by broker id.
	Slaves map[int64]string
	// The queues' ids count from 0. There are none without the permission, and
	// none to write without a master.
	ReadQueues, WriteQueues int
	// Logical are the queues of a static topic that the broker hosts, by id. Requests must name these, and
	// not the broker's own. A host that is down is listed too, with nothing else but its name.
	Logical []Queue
}

// The JSON of a name server's responses.
type (
	routeBody struct {
		Queues  []queueData  `json:"queueDatas"`
		Brokers []brokerData `json:"brokerDatas"`
		// Mappings are by broker name.
		Mappings map[string]queueMapping `json:"topicQueueMappingByBroker,omitempty"`
	}
	queueData struct {
		Broker      string `json:"brokerName"`
		ReadQueues  uint16 `json:"readQueueNums"`
		WriteQueues uint16 `json:"writeQueueNums"`
		Permission  int    `json:"perm"`
	}
	brokerData struct {
		Cluster string           `json:"cluster"`
		Name    string           `json:"brokerName"`
		Addrs   map[int64]string `json:"brokerAddrs"`
	}
	// BrokerList answers [RequestBrokers].
	BrokerList struct {
		Brokers map[string]brokerData `json:"brokerAddrTable"`
	}
	// TopicList answers [RequestTopicList].
	TopicList struct {
		Topics []string `json:"topicList"`
	}
)

const mayWrite, mayRead = 2, 4

// DecodeRoute reads the response to [RequestRoute]. It sorts the brokers by name.
func DecodeRoute(body []byte) ([]Broker, error) {
	var route routeBody
	if err := json.Unmarshal(QuoteKeys(body), &route); err != nil {
		return nil, err
	}
	addrs := make(map[string]map[int64]string, len(route.Brokers))
	for _, data := range route.Brokers {
		addrs[data.Name] = data.Addrs
	}
	var brokers []Broker
	total := 0
	for _, data := range route.Queues {
		broker := Broker{Name: data.Broker, Master: addrs[data.Broker][MasterID]}
		delete(addrs[data.Broker], MasterID)
		if len(addrs[data.Broker]) > 0 {
			broker.Slaves = addrs[data.Broker]
		}
		if data.Permission&mayRead != 0 {
			broker.ReadQueues = int(data.ReadQueues)
		}
		if data.Permission&mayWrite != 0 && broker.Master != "" {
			broker.WriteQueues = int(data.WriteQueues)
		}
		total += max(broker.ReadQueues, broker.WriteQueues)
		if total > MaxQueues {
			return nil, fmt.Errorf("it has more than %d queues", MaxQueues)
		}
		brokers = append(brokers, broker)
	}
	brokers, err := withLogical(brokers, route.Mappings)
	slices.SortFunc(brokers, func(a, b Broker) int { return strings.Compare(a.Name, b.Name) })
	return brokers, err
}

// EncodeRoute writes the body of a response to [RequestRoute], for a topic that isn't static.
func EncodeRoute(brokers ...Broker) []byte {
	var route routeBody
	for _, b := range brokers {
		route.Queues = append(route.Queues, queueData{b.Name, uint16(b.ReadQueues), uint16(b.WriteQueues), mayRead | mayWrite})
		route.Brokers = append(route.Brokers, b.data())
	}
	return EncodeJSON(route)
}

// NewBrokerList lists one broker.
func NewBrokerList(b Broker) BrokerList { return BrokerList{map[string]brokerData{b.Name: b.data()}} }

func (b Broker) data() brokerData {
	addrs := map[int64]string{}
	maps.Copy(addrs, b.Slaves)
	if b.Master != "" {
		addrs[MasterID] = b.Master
	}
	return brokerData{Cluster: "DefaultCluster", Name: b.Name, Addrs: addrs}
}
