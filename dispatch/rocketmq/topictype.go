package rocketmq

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// topicType is a topic's message.type in RocketMQ 5. Brokers ignore it. A proxy refuses a request whose
// properties imply another type, and has no way to be asked, so a route learns the type from that refusal.
// It is empty until then.
type topicType string

// The types that delayd can send. A topic of the type MIXED refuses neither.
const (
	// normal takes only requests with no sharding key.
	normal topicType = "NORMAL"
	// fifo takes only requests with one.
	fifo topicType = "FIFO"
)

// typeRefusal matches the remark of a proxy's refusal.
var typeRefusal = regexp.MustCompile(`^TopicMessageType validate failed, the expected type is (\w{1,40})`)

// wrongTypeError is a proxy's refusal of a request that doesn't suit the topic's type.
type wrongTypeError struct{ topicType topicType }

func (e *wrongTypeError) Error() string {
	const (
		setNormal = "`mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t TOPIC -r QUEUES -w QUEUES -a +message.type=NORMAL`"
		bypass    = "give delayd the name servers in place of the proxy"
	)
	switch e.topicType {
	case "UNSPECIFIED":
		return "RocketMQ's proxy knows no type for the topic; create the topic, or give it a type, with " + setNormal
	case normal, fifo:
		return fmt.Sprintf("RocketMQ's proxy refuses the message for its sharding key, since the topic's type is %s; %s", e.topicType, bypass)
	}
	return fmt.Sprintf("RocketMQ's proxy refuses a message that is due, since the topic's type is %s; %s, or change the type with %s",
		e.topicType, bypass, setNormal)
}

// sendableType returns the type that an outcome asks for, if delayd can send that.
func sendableType(outcome message.Outcome) (topicType, bool) {
	wrong, ok := errors.AsType[*wrongTypeError](outcome.Err)
	if !ok {
		return "", false
	}
	return wrong.topicType, wrong.topicType == normal || wrong.topicType == fifo
}

// shardingKey returns the sharding key that a message is given on a topic of this type, or "" if it is
// given none. One with no order key shares its key with no other message, and so waits for none.
func (t topicType) shardingKey(d *message.Delivery) string {
	if t != fifo {
		return ""
	}
	return cmp.Or(d.Properties[convert.PropertyShardingKey], d.OrderKey, d.DeliveryID)
}
