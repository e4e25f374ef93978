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

// envelope encodes the requests for one queue.
type envelope struct {
	queue *queue
	// broker is the real broker's name, which a static topic's queue doesn't have.
	broker    string
	topicType topicType
}

// fitsBatch reports whether a message, whose [encodedSize] is given, may be a member of a batch. The sharding
// key for a FIFO topic is stored twice more, and so must be small beside the room that the limit leaves.
func (e envelope) fitsBatch(d *message.Delivery, size int) bool {
	return size-protocol.BatchFramingBytes-len(d.Body) <= maxMemberPropertyBytes && len(e.topicType.shardingKey(d)) <= message.MaxOrderKeyBytes
}

// needsBatch reports whether a message has to go as a batch even if it is alone. RocketMQ 5 takes an empty body
// only so. The same goes for a sharding key on a NORMAL topic, since a proxy reads only a request's properties.
func (e envelope) needsBatch(d *message.Delivery) bool {
	size := encodedSize(d)
	keyed := e.topicType == normal && d.Properties[convert.PropertyShardingKey] != ""
	return (len(d.Body) == 0 || keyed && size <= message.MaxBodyBytes) && e.fitsBatch(d, size)
}

// request encodes one message, or several that each fit a batch.
func (e envelope) request(batch []message.Delivery, indexes []int) *protocol.Frame {
	// A lone message goes as a single, since the largest body leaves no room for a batch's framing.
	first := &batch[indexes[0]]
	if len(indexes) == 1 && !e.needsBatch(first) {
		return e.single(first, convert.AppendProperties(nil, first))
	}
	size := 0
	for _, i := range indexes {
		size += encodedSize(&batch[i])
	}
	send := e.newSend()
	send.Batch, send.Body = true, make([]byte, 0, size)
	send.Properties = protocol.Properties(protocol.AppendProperty(nil, convert.PropertyShardingKey, e.topicType.shardingKey(first)))
	for _, i := range indexes {
		d := &batch[i]
		send.Body = protocol.AppendBatchMember(send.Body, d.Flag, d.Body, func(buf []byte) []byte {
			return e.appendShardingKey(convert.AppendProperties(buf, d), d)
		})
	}
	return send.Frame()
}

func (e envelope) single(d *message.Delivery, properties []byte) *protocol.Frame {
	send := e.newSend()
	send.Flag, send.Properties = d.Flag, protocol.Properties(e.appendShardingKey(properties, d))
	send.Body, send.SysFlag = protocol.Compress(d.Body)
	return send.Frame()
}

// appendShardingKey adds the key that the topic's type asks for, unless the message has its own.
func (e envelope) appendShardingKey(properties []byte, d *message.Delivery) []byte {
	key := e.topicType.shardingKey(d)
	if key == "" || d.Properties[convert.PropertyShardingKey] != "" {
		return properties
	}
	return protocol.AppendProperty(properties, convert.PropertyShardingKey, key)
}

func (e envelope) newSend() protocol.Send {
	return protocol.Send{
		Group: producerGroup, Topic: e.queue.Topic, Broker: e.broker, QueueID: e.queue.QueueId,
		DefaultQueues: createdQueues, BornAtMs: time.Now().UnixMilli(),
	}
}
