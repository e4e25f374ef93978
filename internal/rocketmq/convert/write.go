package convert

import (
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

type property struct{ name, value string }

// fieldProperties are the text fields that travel as properties. [Read] turns them back.
func fieldProperties(d *message.Delivery) [4]property {
	return [...]property{
		{protocol.PropertyUniqueKey, d.DeliveryID}, // Consumers see this as the message id.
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
