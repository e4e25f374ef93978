// Package convert translates between RocketMQ's messages and delayd's, and checks that RocketMQ
// can carry one of delayd's. RocketMQ has only a topic, a body, a flag and properties, so the
// other fields travel as properties.
package convert

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

const (
	// PropertyResends counts the times that a consumer has sent a delivered message back to delayd.
	PropertyResends = "DELAY_RESENDS"
	// PropertyShardingKey is RocketMQ's own name for what the Go client calls SHARDING_KEY. Proxies and
	// gRPC clients know only this one.
	PropertyShardingKey = "__SHARDINGKEY"
)

// Read converts a RocketMQ message, and shares its body. ID and DueAt are set only if delayd
// delivered it, or its producer set their properties. Due is not set: see [Due]. Nor are SourceID and
// Queue, which a message that a consumer sends back must not inherit: its UNIQ_KEY is in DeliveryID.
//
// Properties keeps the user's own, and any other DELAYD_ names for the caller to act on or refuse.
// It lacks those that became fields, those that a broker would act on again, and empty ones.
func Read(m *primitive.Message) message.Delivery {
	return ReadProperties(m.Topic, m.Flag, m.Body, m.GetProperties()) // which returns a copy
}

// ReadProperties is [Read] for a message in parts. It changes the map, and keeps it.
func ReadProperties(topic string, flag int32, body []byte, properties map[string]string) message.Delivery {
	d := message.Delivery{DeliveryID: properties[primitive.PropertyUniqueClientMessageIdKeyIndex]}
	d.Message = message.Message{
		ID: properties[message.PropertyID], Topic: topic, Body: body, Flag: flag, Properties: properties,
		// A sharding key also stays a property, since consumers may read it.
		OrderKey: cmp.Or(properties[PropertyShardingKey], properties[primitive.PropertyShardingKey]),
		Tag:      properties[primitive.PropertyTags],
		Keys:     strings.FieldsFunc(properties[primitive.PropertyKeys], func(r rune) bool { return r == ' ' }),
	}
	if text := properties[message.PropertyDueMs]; text != "" { // Most have none, and an error would be allocated.
		if dueMs, err := strconv.ParseInt(text, 10, 64); err == nil {
			d.DueAt = time.UnixMilli(dueMs)
		}
	}
	maps.DeleteFunc(properties, func(name, value string) bool {
		return name == "" || value == "" || name == message.PropertyID || name == message.PropertyDueMs || isReserved(name)
	})
	return d
}

// Copy converts a stored message in order to republish it on another topic, due at its store time.
// The copy keeps the message id, by which consumers can tell a repeat. Its sharding key stays a
// property, and is not an order key: the caller chooses the queue.
func Copy(m *primitive.MessageExt, topic string) message.Delivery {
	d := Read(&m.Message)
	d.Topic, d.OrderKey, d.DeliveryID, d.DueAt = topic, "", m.MsgId, time.UnixMilli(m.StoreTimestamp)
	return d
}

// CountResend adds one to [PropertyResends] if delayd has delivered the message before. Call it on a
// message that keeps its id: with the same id, body and delay, it would otherwise pass for a retry.
func CountResend(d *message.Delivery) {
	if !d.DueAt.IsZero() {
		count, _ := strconv.Atoi(d.Properties[PropertyResends]) // It is absent the first time.
		d.Properties[PropertyResends] = strconv.Itoa(count + 1)
	}
}

type property struct{ name, value string }

// fieldProperties are the text fields that travel as properties. [Read] turns them back.
func fieldProperties(d *message.Delivery) [4]property {
	return [...]property{
		{protocol.PropertyUniqueKey, cmp.Or(d.SourceID, d.DeliveryID)}, // Consumers see this as the message id.
		{protocol.PropertyTags, d.Tag},
		{protocol.PropertyKeys, strings.Join(d.Keys, protocol.KeySeparator)},
		{message.PropertyID, d.ID},
	}
}

// AppendProperties encodes the properties that a delivery has in RocketMQ.
func AppendProperties(buf []byte, d *message.Delivery) []byte {
	return protocol.AppendNumberProperty(AppendPropertiesWithoutDue(buf, d), message.PropertyDueMs, d.DueAt.UnixMilli())
}

// AppendPropertiesWithoutDue is for a copy whose own properties leave no room for the due time.
func AppendPropertiesWithoutDue(buf []byte, d *message.Delivery) []byte {
	for name, value := range d.Properties {
		buf = protocol.AppendProperty(buf, name, value)
	}
	for _, p := range fieldProperties(d) {
		buf = protocol.AppendProperty(buf, p.name, p.value)
	}
	return buf
}

// PropertiesSize is at least the number of bytes that [AppendProperties] adds.
func PropertiesSize(d *message.Delivery) int {
	const maxDigits = 20
	size := len(message.PropertyDueMs) + maxDigits + protocol.PropertyFramingBytes
	for _, p := range fieldProperties(d) {
		size += len(p.name) + len(p.value) + protocol.PropertyFramingBytes
	}
	for name, value := range d.Properties {
		size += len(name) + len(value) + protocol.PropertyFramingBytes
	}
	return size
}
