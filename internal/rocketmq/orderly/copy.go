package orderly

import (
	"maps"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// Copy is the message as a delivery to another topic, due at its store time.
func Copy(m *primitive.MessageExt, topic string) message.Delivery {
	properties := m.GetProperties()
	maps.DeleteFunc(properties, func(name, _ string) bool { return convert.StaysBehind(name) })
	return message.Delivery{
		Message: message.Message{
			ID: m.GetProperty(message.PropertyID), Topic: topic, Body: m.Body, Flag: m.Flag,
			Tag: m.GetTags(), Keys: []string{m.GetKeys()}, Properties: properties,
		},
		DeliveryID: m.MsgId, // so that a repeat can be told by it
		DueAt:      time.UnixMilli(m.StoreTimestamp),
	}
}
