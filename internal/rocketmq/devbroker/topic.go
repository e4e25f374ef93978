package devbroker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

const (
	retryPrefix = "%RETRY%"
	deadPrefix  = "%DLQ%"
)

// CreateTopic creates a topic with 1 to 64 queues, or gives one that exists more of them.
func (b *Broker) CreateTopic(name string, queues int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.createTopic(name, queues)
}

func (b *Broker) createTopic(name string, count int) error {
	queues, exists := b.topics[name]
	switch {
	case !validTopic(name):
		return refuse(protocol.CodeBadParameter, "a topic's name is 1 to %d letters, digits and characters of %%|_-", maxTopicBytes)
	case count < max(len(queues), 1) || count > maxQueues:
		return refuse(protocol.CodeBadParameter, "topic %s can have %d to %d queues, not %d", name, max(len(queues), 1), maxQueues, count)
	case !exists && len(b.topics) >= maxTopics:
		return refuse(protocol.CodeNoPermission, "devbroker holds at most %d topics: restart it to empty it", maxTopics)
	}
	for len(queues) < count {
		queues = append(queues, &queue{})
	}
	b.topics[name] = queues
	return nil
}

func validTopic(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%|_-"
	return name != "" && len(name) <= maxTopicBytes && strings.Trim(name, allowed) == ""
}

// useTopic returns a topic's queues, and creates them if this use may.
func (b *Broker) useTopic(name string) ([]*queue, error) {
	if queues, ok := b.topics[name]; ok {
		return queues, nil
	}
	count := b.options.Queues
	switch {
	case strings.HasPrefix(name, retryPrefix) || strings.HasPrefix(name, deadPrefix):
		count = 1
	case b.options.NoAutoCreate || name == protocol.TemplateTopic:
		return nil, refuse(protocol.CodeNoTopic, "topic %.127q does not exist", name)
	}
	err := b.createTopic(name, count)
	return b.topics[name], err
}

func (b *Broker) findQueue(topic string, id int64) (*queue, error) {
	queues, err := b.useTopic(topic)
	if err != nil {
		return nil, err
	}
	if id < 0 || id >= int64(len(queues)) {
		return nil, refuse(protocol.CodeBadParameter, "topic %s has no queue %d", topic, id)
	}
	return queues[id], nil
}

// requestedQueue is the queue that a consumer's request names.
func (b *Broker) requestedQueue(request fields) (*queue, error) {
	return b.findQueue(request["topic"], request.Number("queueId"))
}

// route is the name server's answer. Asking for it counts as a topic's first
// use, so a consumer can start before there is any message.
func (b *Broker) route(c *connection, topic string) (*frame, error) {
	type queueData struct {
		Broker     string `json:"brokerName"`
		Readable   int    `json:"readQueueNums"`
		Writable   int    `json:"writeQueueNums"`
		Permission int    `json:"perm"`
	}
	const readAndWrite = 6

	queues, err := b.useTopic(topic)
	if err != nil {
		return nil, err
	}
	return jsonResponse(struct {
		Queues  []queueData  `json:"queueDatas"`
		Brokers []brokerData `json:"brokerDatas"`
	}{
		Queues:  []queueData{{b.options.Name, len(queues), len(queues), readAndWrite}},
		Brokers: []brokerData{b.registration(c)},
	})
}

// brokerData is a broker as its name server describes it.
type brokerData struct {
	Cluster   string         `json:"cluster"`
	Broker    string         `json:"brokerName"`
	Addresses map[int]string `json:"brokerAddrs"`
}

func (b *Broker) registration(c *connection) brokerData {
	address := cmp.Or(b.options.Advertise, c.socket.LocalAddr().String())
	return brokerData{"DefaultCluster", b.options.Name, map[int]string{protocol.MasterID: address}}
}

func (b *Broker) brokerList(c *connection) (*frame, error) {
	return jsonResponse(map[string]map[string]brokerData{"brokerAddrTable": {b.options.Name: b.registration(c)}})
}

// topicList has the template topic if topics are created on first use, as a real broker's does.
func (b *Broker) topicList() (*frame, error) {
	topics := slices.Sorted(maps.Keys(b.topics))
	if !b.options.NoAutoCreate {
		topics = append(topics, protocol.TemplateTopic)
	}
	return jsonResponse(map[string][]string{"topicList": topics})
}
