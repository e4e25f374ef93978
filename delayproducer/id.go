package delayproducer

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

const (
	// propertyChosenID holds the id from [WithID]. It is not DELAYD_ID, which every delivery has: a
	// consumer that sends a delivery again, to retry it later, gets a new id unless it asks for the old.
	propertyChosenID = "DELAYD_CHOSEN_ID"
	// propertyRetryNote is left on a message whose send failed: its [fingerprint], and then its id.
	propertyRetryNote = "DELAYD_RETRY_NOTE"

	// resultBroker is the broker name in a result that has delayd's ids.
	resultBroker = "delayd"
)

// WithID chooses the id of a delayed message, and returns m.
//
// An id belongs to its topic. Sending the same message with the same delay again is a
// retry, which schedules nothing while delayd knows the id. Any other use of the id is
// [message.ErrConflict] while its message waits, and a new message once that has ended.
func WithID(m *primitive.Message, id string) *primitive.Message {
	m.WithProperty(propertyChosenID, id)
	return m
}

// ID returns the id that cancels or reschedules the message of a send, or "" if
// it was not delayed. For a batch, use [IDs].
//
// The result's MsgID is another id: the one that consumers see, as with a broker.
func ID(result *primitive.SendResult) string {
	if ids := IDs(result); len(ids) > 0 {
		return ids[0]
	}
	return ""
}

// IDs returns the [ID] of each message of a batch, in its order, or nil if none was delayed.
func IDs(result *primitive.SendResult) []string {
	if result == nil || result.MessageQueue == nil || result.MessageQueue.BrokerName != resultBroker || result.MessageQueue.QueueId >= 0 {
		return nil
	}
	ids := strings.Split(result.OffsetMsgID, ",")
	for i, escaped := range ids {
		ids[i], _ = url.PathUnescape(escaped) // It is [batch.result] that escaped it.
	}
	return ids
}

// assignIDs gives each delayed message an id: the chosen one, that of its failed send, or a new one.
func (b *batch) assignIDs() {
	for i := range b.delayed {
		m := &b.delayed[i]
		// Removing is atomic, so of two sends of one message only one is the retry.
		note := b.all[b.indexes[i]].RemoveProperty(propertyRetryNote)
		if m.ID == "" && note != "" {
			if id, unchanged := strings.CutPrefix(note, fingerprint(m)); unchanged {
				m.ID = id
			}
		}
		if m.ID == "" {
			m.ID = message.NewID()
		}
	}
}

// noteIDs leaves its id on each of the caller's delayed messages, for a retry to use.
func (b *batch) noteIDs() {
	for i := range b.delayed {
		m := &b.delayed[i]
		b.all[b.indexes[i]].WithProperty(propertyRetryNote, fingerprint(m)+m.ID)
	}
}

// fingerprint hashes a message, to tell a retry from one that was changed and used for something new.
func fingerprint(m *message.Message) string {
	delay, _ := m.Due.Delay()
	at, _ := m.Due.Time()
	// A caller that traces its sends gives each try another context.
	properties := maps.Clone(m.Properties)
	delete(properties, tracecontext.ParentProperty)
	delete(properties, tracecontext.StateProperty)
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %d %d %d %q %q %q %q %s", m.Topic, delay, at.UnixMilli(), m.Flag, m.OrderKey, m.Tag, m.Keys, properties, m.Body)
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
