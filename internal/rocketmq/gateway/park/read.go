package park

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

var errTransaction = errors.New("RocketMQ can't delay a message of a transaction; " +
	"send it in the transaction to the inbox of delayd's relay, with DELAYD_TOPIC and DELAYD_DELAY and no level or timer")

// split returns the messages of a send. isInflated says that their bodies are not compressed, whatever
// the send's flag says.
func (p *Parker) split(send *protocol.Send) (members []protocol.BatchMember, isInflated bool, err error) {
	if !send.Batch {
		return []protocol.BatchMember{{Flag: send.Flag, Body: send.Body, Properties: send.Properties}}, false, nil
	}
	// To a broker the flag is about each member's body. But a client may compress the batch as a whole.
	members, err = protocol.DecodeBatch(send.Body)
	if err == nil || send.SysFlag&protocol.SysFlagCompressed == 0 {
		return members, false, err
	}
	body, err := p.inflate(send.Body, send.SysFlag, protocol.MaxBodyBytes)
	if err == nil {
		members, err = protocol.DecodeBatch(body)
	}
	return members, true, err
}

func (p *Parker) inflate(body []byte, sysFlag int32, maxBytes int) ([]byte, error) {
	if sysFlag&protocol.SysFlagCompressed == 0 {
		return body, nil
	}
	p.inflating <- struct{}{}
	defer func() { <-p.inflating }()
	return protocol.InflateAtMost(body, sysFlag, maxBytes)
}

// read turns a job's send into its members. Every error is the producer's fault.
func (p *Parker) read(j *job, peer guard.Peer, limits guard.Limits) error {
	send := &j.send
	if err := message.ValidateTopic(j.topic); err != nil { // To the store, a cancel with none is for every topic.
		return err
	}
	switch {
	case send.SysFlag&protocol.SysFlagTransaction != 0 || strings.EqualFold(send.Properties.Get(protocol.PropertyTransaction), "true"):
		return errTransaction
	case len(send.Properties) > maxPropertiesBytes:
		return fmt.Errorf("the properties have %d bytes, and a broker takes %d; put the data in the body", len(send.Properties), maxPropertiesBytes)
	case limits.MaxBodyBytes > 0 && len(send.Body) > limits.MaxBodyBytes:
		return fmt.Errorf("the body has %d bytes, and the broker's maxMessageSize is %d; send less", len(send.Body), limits.MaxBodyBytes)
	}
	sent, isInflated, err := p.split(send)
	switch {
	case err != nil:
		return err
	case len(sent) == 0 || len(sent) > maxBatchMembers:
		return fmt.Errorf("the batch has %d messages; send from 1 to %d at a time", len(sent), maxBatchMembers)
	}

	shared := sharedProperties(send)
	if len(shared)*len(sent) > maxSharedBytes {
		return fmt.Errorf("the batch has %d bytes of properties for each of its %d messages, which is over %d in all; send fewer at a time",
			len(shared), len(sent), maxSharedBytes)
	}

	var queue message.Queue
	if send.QueueID >= 0 && (p.options.Pins == nil || p.options.Pins(j.topic)) { // A negative id asks for any queue.
		queue = message.Queue{Cluster: p.options.Cluster, Broker: peer.Broker, ID: send.QueueID}
	}
	j.members = make([]member, len(sent))
	for i, s := range sent {
		if !isInflated {
			s.Body, err = p.inflate(s.Body, send.SysFlag, max(message.MaxBodyBytes-j.bodyBytes, 0))
		}
		j.bodyBytes += len(s.Body)
		s.Properties += shared
		if err == nil {
			err = j.readMember(&j.members[i], s, queue, limits.DelayLevels)
		}
		if err != nil {
			return j.aboutMember(i, err)
		}
	}
	j.bodyBytes += len(shared) * len(sent)
	return j.separateRepeatedIDs()
}

// readMember fills in a member, and sets the job's action.
func (j *job) readMember(m *member, sent protocol.BatchMember, queue message.Queue, levels convert.Levels) error {
	m.sent, m.bornAtMs = sent.Properties, j.send.BornAtMs
	if len(levels) == 0 && hasLevel(m.sent) {
		return errUnknownLevels
	}
	due, err := convert.DueOf(m.sent.Get, levels)
	if err != nil {
		return err
	}
	d := convert.ReadProperties(j.topic, sent.Flag, sent.Body, m.sent.Map())
	if j.send.Batch && due == (message.Due{}) && !instruction.Present(&d) {
		due = message.After(0) // It goes at once, but through delayd, since the batch's signature can't be split.
	}

	m.hasOwnID, m.deliveredDueAt = hasOwnID(m.sent), d.DueAt
	uniqueKey := d.DeliveryID
	if uniqueKey == "" { // The Go client gives a batch's members none.
		uniqueKey, m.isAnonymous = newUniqueKey(), !m.hasOwnID
	}
	in, err := instruction.Parse(&d, instruction.Send{ID: uniqueKey, Topic: j.topic, Due: due})
	switch {
	case err != nil:
		return err
	case j.send.Batch && in.Action != instruction.Submit:
		return errors.New("a batch has one answer, which couldn't say what became of each cancel, replace or reschedule; send those one at a time")
	}

	j.action, j.ref = in.Action, in.Ref
	m.Message = in.Message
	m.SourceID, m.Source = uniqueKey, uniqueKey+" "+protocol.Decimal(m.bornAtMs)
	m.StopsAtReceipt = in.Action == instruction.Submit && !m.hasOwnID && !m.isAnonymous
	if !in.NamesOrderKey {
		m.Queue = queue
		// RocketMQ takes any text as a sharding key. The queue keeps the order of one that delayd can't take.
		if m.OrderKey != "" && (message.Ref{ID: "any", OrderKey: m.OrderKey}).Validate() != nil {
			m.OrderKey, j.ref.OrderKey, j.ref.AnyKey = "", "", true
		}
	}
	return nil
}

// hasOwnID reports whether the producer chose a message's id. One that delayd has delivered, and that
// a consumer sends on, has DELAYD_ID without anyone's asking.
func hasOwnID(properties protocol.Properties) bool {
	return properties.Get(message.PropertyID) != "" && properties.Get(message.PropertyDueMs) == ""
}

// sharedProperties returns what to append to each member's properties, since a broker gives a member
// those of its batch that it lacks. The batch's own id is left out, since the members would all share it.
func sharedProperties(send *protocol.Send) protocol.Properties {
	if !send.Batch {
		return ""
	}
	var shared []byte
	for name, value := range send.Properties.All() {
		if name != protocol.PropertyUniqueKey && name != "WAIT" {
			shared = protocol.AppendProperty(shared, name, value)
		}
	}
	if shared == nil {
		return ""
	}
	return "\x02" + protocol.Properties(shared) // Newer clients leave a member's last separator out.
}

// newUniqueKey has the form of a client's own: 32 hex digits.
func newUniqueKey() string {
	var key [16]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return fmt.Sprintf("%X", key)
}
