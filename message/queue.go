package message

import (
	"math"
	"strconv"
)

// Queue is one queue of a topic on a RocketMQ broker. The zero value names no queue.
type Queue struct {
	// Cluster is delayd's name for the cluster that has the broker.
	Cluster string `json:"cluster,omitempty"`
	// Broker is the broker's name, not its address.
	Broker string `json:"broker"`
	// ID is the queue's number on that broker, from 0.
	ID int `json:"id"`
}

// IsZero reports whether q names no queue.
func (q Queue) IsZero() bool { return q == Queue{} }

// OrderKey returns the order key of a message that has this queue and no order key of its own,
// such as "@broker-a:3". It returns "" for the zero Queue.
func (q Queue) OrderKey() string {
	if q.Broker == "" {
		return ""
	}
	return "@" + q.Broker + ":" + strconv.Itoa(q.ID)
}

// IsOrderedByQueue reports whether the message has a queue and no order key of its own: its
// OrderKey is empty, or is the one that the store gave it, [Queue.OrderKey].
func (m *Message) IsOrderedByQueue() bool {
	return m.Queue.Broker != "" && (m.OrderKey == "" || m.OrderKey == m.Queue.OrderKey())
}

func (q Queue) validate() error {
	switch {
	case q.IsZero():
		return nil
	case q.Broker == "":
		return invalid("queue", "it names no broker; give the broker's name, or leave the queue out")
	case q.ID < 0 || q.ID > math.MaxInt32:
		return invalid("queue", "its id %d is out of range; use 0 to %d", q.ID, math.MaxInt32)
	}
	if err := validateText("queue.cluster", q.Cluster, MaxQueueNameBytes); err != nil {
		return err
	}
	return validateText("queue.broker", q.Broker, MaxQueueNameBytes)
}
