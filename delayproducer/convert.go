package delayproducer

import (
	"bytes"
	"cmp"
	"maps"
	"strconv"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// This makes a message an order to the broker's timer, to delete another.
const propertyTimerDelete = "TIMER_DEL_UNIQKEY"

// convert returns m as delayd takes it, sharing no memory with it.
func (p *Producer) convert(m *primitive.Message, due message.Due) (message.Message, error) {
	if err := checkSupported(m); err != nil {
		return message.Message{}, err
	}
	properties := m.GetProperties()
	if properties[propertyChosenID] != "" && properties[message.PropertyDueMs] != "" {
		convert.CountResend(properties)
	}
	maps.DeleteFunc(properties, func(name, value string) bool { return name == "" || value == "" || bookkeeping(name) })
	converted := message.Message{
		ID:         m.GetProperty(propertyChosenID),
		Topic:      p.topicPrefix + m.Topic,
		Body:       bytes.Clone(m.Body),
		Due:        due,
		OrderKey:   cmp.Or(m.GetShardingKey(), m.GetProperty(convert.JavaShardingKey)),
		Tag:        m.GetTags(),
		Keys:       convert.Keys(m.GetKeys()),
		Properties: properties,
		Flag:       m.Flag,
	}
	return converted, converted.Validate()
}

// checkSupported refuses what a broker would honour, and delayd would silently drop.
func checkSupported(m *primitive.Message) error {
	inTransaction, _ := strconv.ParseBool(m.GetProperty(primitive.PropertyTransactionPrepared)) // as the library reads it
	// The Queue of a message that a consumer got only says where it came from.
	consumed := m.GetProperty(primitive.PropertyMaxOffset) != ""
	switch {
	case m.Queue != nil && !consumed:
		return &message.InvalidError{Field: "queue", Detail: "delayd chooses one when the message is due; leave it nil, and use WithShardingKey"}
	case inTransaction:
		return &message.InvalidError{Field: "properties", Detail: "TRAN_MSG is set, but delayd would not wait for the commit; use an outbox"}
	case m.GetProperty(propertyTimerDelete) != "":
		return &message.InvalidError{Field: "properties", Detail: propertyTimerDelete + " can't reach a message in delayd; " +
			"cancel that by its id, or use the wrapped producer for one in the broker"}
	}
	return nil
}

// bookkeeping reports whether a property has become a field of the message, or
// is what brokers and clients note on one that was sent or consumed before.
// Validation refuses any other name that starts with DELAYD_, since a user may have meant it.
func bookkeeping(name string) bool {
	return name == convert.JavaShardingKey || name == propertyChosenID || name == propertyRetryNote || convert.StaysBehind(name)
}

// clone copies what a producer reads of a message.
func clone(m *primitive.Message) *primitive.Message {
	copied := &primitive.Message{Topic: m.Topic, Body: bytes.Clone(m.Body), Flag: m.Flag, Queue: m.Queue}
	copied.WithProperties(m.GetProperties())
	return copied
}
