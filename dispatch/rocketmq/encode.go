package rocketmq

import (
	"time"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

const producerGroup = "delayd"

// maxMemberPropertyBytes bounds the properties of a message in a batch.
//
// A broker stores their length in a signed 16-bit number. It refuses a single
// message that overflows it, but stores a member of a batch unchecked, and then
// can't read its commit log past that record, for any topic. It also adds to
// each member: the names of its cluster and region, at most 57 bytes more, and
// whatever its plug-ins like. The 4 KiB that this leaves are for those.
const maxMemberPropertyBytes = 28 << 10

// encodedSize is at least the number of bytes that a message takes in a batch.
func encodedSize(d *message.Delivery) int {
	return protocol.BatchFramingBytes + len(d.Body) + convert.PropertiesSize(d)
}

// fitsBatch reports whether a message, whose [encodedSize] is given, may be a member of a batch.
func fitsBatch(d *message.Delivery, size int) bool {
	return size-protocol.BatchFramingBytes-len(d.Body) <= maxMemberPropertyBytes
}

// newRequest encodes one message, or several that each fit a batch.
func newRequest(to *queue, batch []message.Delivery, indexes []int) *protocol.Frame {
	// A lone message goes as a single, since the largest body leaves no room for a batch's framing.
	// The exception is an empty body, which RocketMQ 5 takes only in a batch.
	first := &batch[indexes[0]]
	if len(indexes) == 1 && (len(first.Body) > 0 || !fitsBatch(first, encodedSize(first))) {
		return newSingle(to, first, convert.AppendProperties(nil, first))
	}
	size := 0
	for _, i := range indexes {
		size += encodedSize(&batch[i])
	}
	send := newSend(to)
	send.Batch, send.Body = true, make([]byte, 0, size)
	for _, i := range indexes {
		d := &batch[i]
		send.Body = protocol.AppendBatchMember(send.Body, d.Flag, d.Body, func(buf []byte) []byte { return convert.AppendProperties(buf, d) })
	}
	return send.Frame()
}

func newSingle(to *queue, d *message.Delivery, properties []byte) *protocol.Frame {
	send := newSend(to)
	send.Flag, send.Properties = d.Flag, protocol.Properties(properties)
	send.Body, send.SysFlag = protocol.Compress(d.Body)
	return send.Frame()
}

func newSend(to *queue) protocol.Send {
	return protocol.Send{
		Group: producerGroup, Topic: to.Topic, Broker: to.BrokerName, QueueID: to.QueueId,
		DefaultQueues: createdQueues, BornAtMs: time.Now().UnixMilli(),
	}
}
