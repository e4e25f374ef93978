package protocol

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
)

// Send is a producer's request to store one message, or a batch of them, in one queue.
type Send struct {
	Group, Topic, Broker string
	QueueID              int
	// DefaultQueues is how many queues the topic gets if this send creates it.
	DefaultQueues int
	// Flag is the application's own number. SysFlag has RocketMQ's bits, such as [SysFlagCompressed].
	Flag, SysFlag  int32
	BornAtMs       int64
	ReconsumeTimes int32
	Properties     Properties
	// Batch says that Body is a series of [BatchMember], each with its own flag and properties.
	Batch bool
	Body  []byte
}

// sendFields names the fields of a send. [RequestSend] uses words, and the other codes letters.
type sendFields struct {
	group, topic, template, defaultQueues, queueID, sysFlag string
	bornAt, flag, properties, reconsumeTimes, batch, broker string
}

var (
	compactFields = sendFields{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "m", "n"}
	plainFields   = sendFields{
		"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId", "sysFlag",
		"bornTimestamp", "flag", "properties", "reconsumeTimes", "batch", "bname",
	}
)

// Frame encodes the request. It doesn't copy the body.
func (s Send) Frame() *Frame {
	code, name := RequestSend, &plainFields
	if s.Batch {
		// RequestSendBatch would do too, but RocketMQ 4.9.4's ACL lets that through unchecked.
		code, name = RequestSendCompact, &compactFields
	}
	return &Frame{Code: code, Body: s.Body, Fields: Fields{
		name.group: s.Group, name.topic: s.Topic, name.broker: s.Broker, name.queueID: Decimal(s.QueueID),
		name.template: TemplateTopic, name.defaultQueues: Decimal(s.DefaultQueues),
		name.flag: Decimal(s.Flag), name.sysFlag: Decimal(s.SysFlag),
		name.bornAt: Decimal(s.BornAtMs), name.reconsumeTimes: Decimal(s.ReconsumeTimes),
		name.properties: string(s.Properties), name.batch: strconv.FormatBool(s.Batch),
	}}
}

// IsSend reports whether a request with this code is a [Send].
func IsSend(code int) bool {
	return code == RequestSend || code == RequestSendCompact || code == RequestSendBatch
}

// DecodeSend reads a request for which [IsSend] holds. A missing field counts as zero.
func DecodeSend(request *Frame) Send {
	f, name := request.Fields, &compactFields
	if request.Code == RequestSend {
		name = &plainFields
	}
	return Send{
		Group: f[name.group], Topic: f[name.topic], Broker: f[name.broker],
		QueueID: int(f.Number(name.queueID)), DefaultQueues: int(f.Number(name.defaultQueues)),
		Flag: int32(f.Number(name.flag)), SysFlag: int32(f.Number(name.sysFlag)),
		BornAtMs: f.Number(name.bornAt), ReconsumeTimes: int32(f.Number(name.reconsumeTimes)),
		Properties: Properties(f[name.properties]), Body: request.Body,
		Batch: f[name.batch] == "true" || request.Code == RequestSendBatch,
	}
}

// SendResult is a broker's response to a send that it has stored.
type SendResult struct {
	// IDs has the [StoredMessage.ID] of each message, and Offset is the first one's in the queue.
	IDs     []string
	QueueID int
	Offset  int64
	// RecallHandle is an encoded [RecallHandle], if the message can be recalled.
	RecallHandle string
}

// Frame encodes the response.
func (r SendResult) Frame() *Frame {
	fields := Fields{
		"msgId": strings.Join(r.IDs, ","), "queueId": Decimal(r.QueueID), "queueOffset": Decimal(r.Offset),
		// These are a default broker's. Without the second, a Go client that has tracing on records nothing.
		"MSG_REGION": "DefaultRegion", "TRACE_ON": "true",
	}
	if r.RecallHandle != "" {
		fields["recallHandle"] = r.RecallHandle
	}
	return &Frame{Fields: fields}
}

// BatchMember is one message in the body of a batch. In the notation of [Record], it is:
//
//	size:4 magic:4 crc:4 flag:4 body:4+ properties:2+
//
// Brokers read none of the first three. The magic and the CRC are written as zeros.
type BatchMember struct {
	Flag       int32
	Body       []byte
	Properties Properties
}

// BatchFramingBytes is what a [BatchMember] takes beside its body and its encoded properties.
const BatchFramingBytes = 22

const unreadMemberBytes = 12

// AppendBatchMember encodes a member, whose properties appendProperties writes in place. The caller
// must keep them well under [MaxPropertyBytes]: a broker adds its own, and doesn't check a member's.
func AppendBatchMember(buf []byte, flag int32, body []byte, appendProperties func([]byte) []byte) []byte {
	start := len(buf)
	buf = append(buf, make([]byte, unreadMemberBytes)...)
	buf = append(append32(append32(buf, flag), len(body)), body...)
	buf = append(buf, 0, 0)
	propertiesStart := len(buf)
	buf = appendProperties(buf)

	binary.BigEndian.PutUint16(buf[propertiesStart-2:], uint16(len(buf)-propertiesStart))
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start))
	return buf
}

// DecodeBatch splits the body of a batch. The members' bodies are slices of it.
func DecodeBatch(body []byte) ([]BatchMember, error) {
	var members []BatchMember
	isWhole := WalkBatch(body, func(flag int32, body, properties []byte) {
		members = append(members, BatchMember{Flag: flag, Body: body, Properties: Properties(properties)})
	})
	if !isWhole {
		return nil, errors.New("a message of the batch is cut short")
	}
	return members, nil
}

// WalkBatch visits each member of a batch without allocating. It reports whether the body held
// whole members and nothing else.
func WalkBatch(body []byte, visit func(flag int32, body, properties []byte)) (isWhole bool) {
	for c := (cursor{rest: body}); len(c.rest) > 0; {
		c.take(unreadMemberBytes)
		flag, body, properties := int32(c.number(4)), c.sized(4), c.sized(2)
		if c.short {
			return false
		}
		visit(flag, body, properties)
	}
	return true
}
