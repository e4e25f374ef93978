package delayproducer

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// propertyTimerDelete makes a message a request to the broker's timer, to delete another message.
const propertyTimerDelete = "TIMER_DEL_UNIQKEY"

// convert returns m as delayd takes it, sharing no memory with it.
func (p *Producer) convert(m *primitive.Message, due message.Due) (message.Message, error) {
	if err := checkSupported(m); err != nil {
		return message.Message{}, err
	}
	d := convert.Read(m)
	d.ID, d.Topic, d.Body, d.Due = d.Properties[propertyChosenID], p.topicPrefix+d.Topic, bytes.Clone(d.Body), due
	if d.ID != "" {
		convert.CountResend(&d)
	}
	// Validation refuses any other name that starts with DELAYD_, since a user may have meant it.
	delete(d.Properties, propertyChosenID)
	delete(d.Properties, propertyRetryNote)
	return d.Message, cmp.Or(convert.CheckTopic(d.Topic), d.Validate(), convert.CheckLabels(&d.Message))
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

// clone copies what a producer reads of a message.
func clone(m *primitive.Message) *primitive.Message {
	copied := &primitive.Message{Topic: m.Topic, Body: bytes.Clone(m.Body), Flag: m.Flag, Queue: m.Queue}
	copied.WithProperties(m.GetProperties())
	return copied
}
