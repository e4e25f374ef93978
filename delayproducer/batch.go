package delayproducer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	mqerrors "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// batch is the messages of one send, of which at least one is delayed.
type batch struct {
	// all are the caller's messages. Once a batch is made, only their propertyRetryNote is touched.
	all []*primitive.Message
	// indexes[i] is where delayed[i] is in all.
	indexes []int
	delayed []message.Message
	// plain are copies of those with no delay. The wrapped producer puts its namespace into the topics
	// of what it sends, so with the originals a retry of the batch would have two topics.
	plain []*primitive.Message
}

// split sorts the messages into delayed and plain, and checks them all before any is sent. It returns
// nil if none is delayed.
func (p *Producer) split(messages []*primitive.Message) (*batch, error) {
	var b batch
	for i, m := range messages {
		if m == nil {
			return nil, mqerrors.ErrMessageEmpty
		}
		due, err := convert.Due(m, p.levels)
		if err != nil {
			return nil, withIndex(err, i, len(messages))
		}
		if due == (message.Due{}) {
			continue
		}
		if m.Topic == "" {
			return nil, mqerrors.ErrTopicEmpty
		}
		converted, err := p.convert(m, due)
		if err != nil {
			return nil, withIndex(err, i, len(messages))
		}
		b.indexes, b.delayed = append(b.indexes, i), append(b.delayed, converted)
	}
	if len(b.delayed) == 0 {
		return nil, nil
	}
	for i, m := range messages {
		if m.Topic != messages[0].Topic {
			return nil, mqerrors.ErrMultipleTopics
		}
		if _, delayed := slices.BinarySearch(b.indexes, i); !delayed {
			b.plain = append(b.plain, clone(m))
		}
	}
	b.all = slices.Clone(messages)
	return &b, nil
}

// send sends the delayed messages first, because only they are safe to send again.
func (p *Producer) send(ctx context.Context, b *batch) (*primitive.SendResult, error) {
	result := b.result()
	err := p.submit(ctx, b, result)
	if err == nil {
		result.Status, err = p.sendPlain(ctx, b)
	}
	if err != nil || result.Status != primitive.SendOK {
		b.noteIDs()
	}
	return result, err
}

// submit hands the delayed messages to delayd, and sets the result's MsgID.
func (p *Producer) submit(ctx context.Context, b *batch, result *primitive.SendResult) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	deliveryIDs := make([]string, len(b.all))
	for i, answer := range p.submitPastOwnDelivery(ctx, b.delayed) {
		if answer.Err != nil {
			return fmt.Errorf("submitting to delayd: %w", withIndex(answer.Err, b.indexes[i], len(b.all)))
		}
		deliveryIDs[b.indexes[i]] = answer.DeliveryID
	}
	result.MsgID = strings.Join(deliveryIDs, ",")
	return nil
}

// submitPastOwnDelivery submits, and tries again for a while if a message that a consumer sends back
// conflicts with its id. The conflict may be with its own delivery: a consumer can have a message before
// delayd has the broker's answer.
func (p *Producer) submitPastOwnDelivery(ctx context.Context, messages []message.Message) []message.Result {
	const tries, pause = 20, 100 * time.Millisecond
	for try := 1; ; try++ {
		results, mayClear := p.delayd.SubmitBatch(ctx, messages), false
		for i, result := range results {
			mayClear = mayClear || errors.Is(result.Err, message.ErrConflict) && messages[i].Properties[convert.PropertyResends] != ""
		}
		if !mayClear || try == tries || ctx.Err() != nil {
			return results
		}
		time.Sleep(pause)
	}
}

func (p *Producer) sendPlain(ctx context.Context, b *batch) (primitive.SendStatus, error) {
	if len(b.plain) == 0 {
		return primitive.SendOK, nil
	}
	result, err := p.broker.SendSync(ctx, b.plain...)
	if err != nil {
		return primitive.SendUnknownError, fmt.Errorf("delayd has the batch's delayed messages, but the rest failed: %w", err)
	}
	return result.Status, nil
}

// result starts the batch's SendResult, before anything is sent. OffsetMsgID is where a broker puts its own
// handle on a message, so delayd's ids go there, for [IDs] to read.
func (b *batch) result() *primitive.SendResult {
	ids := make([]string, len(b.all))
	for i := range b.delayed {
		ids[b.indexes[i]] = url.PathEscape(b.delayed[i].ID) // which escapes commas
	}
	return &primitive.SendResult{
		Status:       primitive.SendUnknownError,
		OffsetMsgID:  strings.Join(ids, ","),
		MessageQueue: &primitive.MessageQueue{Topic: b.delayed[0].Topic, BrokerName: resultBroker, QueueId: -1},
		QueueOffset:  -1,
	}
}

// withIndex says which message of a batch an error is about.
func withIndex(err error, index, count int) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("message %d of %d: %w", index+1, count, err)
}

// propertyTimerDelete makes a message a request to the broker's timer, to delete another message.
const propertyTimerDelete = "TIMER_DEL_UNIQKEY"

// convert returns m as delayd takes it, sharing no memory with it.
func (p *Producer) convert(m *primitive.Message, due message.Due) (message.Message, error) {
	if err := checkSupported(m); err != nil {
		return message.Message{}, err
	}
	d := convert.Read(m)
	d.ID, d.Topic, d.Body, d.Due = d.Properties[propertyChosenID], p.topicPrefix+d.Topic, bytes.Clone(d.Body), due
	// This client's own key wins. The other is then left from the producer of a message that is being sent back.
	d.OrderKey = cmp.Or(m.GetShardingKey(), d.OrderKey)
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

func clone(m *primitive.Message) *primitive.Message {
	copied := &primitive.Message{Topic: m.Topic, Body: bytes.Clone(m.Body), Flag: m.Flag, Queue: m.Queue}
	copied.WithProperties(m.GetProperties())
	return copied
}
