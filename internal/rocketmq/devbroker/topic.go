package devbroker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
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
		return refuse(protocol.CodeBadParameter, "a topic's name is 1 to %d letters, digits and characters of %%|_-", protocol.MaxTopicBytes)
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
	return name != "" && len(name) <= protocol.MaxTopicBytes && strings.Trim(name, allowed) == ""
}

// useTopic returns a topic's queues, and creates the topic if the options allow that.
func (b *Broker) useTopic(name string) ([]*queue, error) {
	if queues, ok := b.topics[name]; ok {
		return queues, nil
	}
	count := b.options.Queues
	switch {
	case strings.HasPrefix(name, protocol.RetryPrefix) || strings.HasPrefix(name, protocol.DeadLetterPrefix):
		count = 1
	case b.options.NoAutoCreate || name == protocol.TemplateTopic:
		return nil, refuse(protocol.CodeNoTopic, "topic %.127q does not exist", name)
	}
	err := b.createTopic(name, count)
	return b.topics[name], err
}

func (b *Broker) findQueue(topic string, id int) (*queue, error) {
	queues, err := b.useTopic(topic)
	if err != nil {
		return nil, err
	}
	if id < 0 || id >= len(queues) {
		// These are a real broker's words, by which the gateway knows that its dry run was allowed.
		return nil, refuse(protocol.CodeBadParameter, "request queueId[%d] is illegal, "+
			"TopicConfig [topicName=%s, readQueueNums=%d, writeQueueNums=%[3]d, perm=RW-]", id, topic, len(queues))
	}
	return queues[id], nil
}

func (b *Broker) requestedQueue(request fields) (*queue, error) {
	return b.findQueue(request["topic"], int(request.Number("queueId")))
}

// route is the name server's answer. Asking for it counts as a topic's first
// use, so a consumer can start before there is any message.
func (b *Broker) route(c *server.Conn, topic string) (*frame, error) {
	queues, err := b.useTopic(topic)
	return &frame{Body: protocol.EncodeRoute(b.listing(c, len(queues)))}, err
}

// listing is this broker as its name server describes it to a client.
func (b *Broker) listing(c *server.Conn, queues int) protocol.Broker {
	return protocol.Broker{Name: b.options.Name, Master: cmp.Or(b.options.Advertise, c.Local.String()), ReadQueues: queues, WriteQueues: queues}
}

// topicList has the template topic if topics are created on first use, as a real broker's does.
func (b *Broker) topicList() *frame {
	topics := slices.Sorted(maps.Keys(b.topics))
	if !b.options.NoAutoCreate {
		topics = append(topics, protocol.TemplateTopic)
	}
	return jsonResponse(protocol.TopicList{Topics: topics})
}
