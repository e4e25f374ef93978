package rocketmq

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/klauspost/compress/zlib"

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

// fitsBatch reports whether a message, of that [encodedSize], may be a member of a batch.
func fitsBatch(d *message.Delivery, size int) bool {
	return size-memberFramingBytes-len(d.Body) <= maxMemberPropertyBytes
}

// newRequest encodes one message, or several that each fit a batch.
func newRequest(to *queue, batch []message.Delivery, indexes []int) *protocol.Frame {
	// The largest body leaves no room for a batch's framing, and RocketMQ 5 takes an empty one only in a batch.
	if d := &batch[indexes[0]]; len(indexes) == 1 && (len(d.Body) > 0 || !fitsBatch(d, encodedSize(d))) {
		return newSingle(to, d, appendDue(appendProperties(nil, d), d))
	}
	size := 0
	for _, i := range indexes {
		size += encodedSize(&batch[i])
	}
	body := make([]byte, 0, size)
	for _, i := range indexes {
		body = appendMember(body, &batch[i])
	}
	// These are a single's fields, each named by a letter, and it is m that makes a batch.
	// The request code for batches would do too, but RocketMQ 4.9.4's ACL lets that through unchecked.
	return &protocol.Frame{Code: protocol.RequestSendCompact, Body: body, Fields: protocol.Fields{
		"a": producerGroup, "b": to.Topic, "n": to.BrokerName, "e": strconv.Itoa(to.QueueId),
		"c": protocol.TemplateTopic, "d": strconv.Itoa(createdQueues),
		"f": "0", "g": protocol.Decimal(time.Now().UnixMilli()), "h": "0", "j": "0",
		"i": "", "m": "true",
	}}
}

func newSingle(to *queue, d *message.Delivery, properties []byte) *protocol.Frame {
	body, systemFlag := compress(d.Body)
	return &protocol.Frame{Code: protocol.RequestSend, Body: body, Fields: protocol.Fields{
		"producerGroup": producerGroup, "topic": to.Topic, "bname": to.BrokerName, "queueId": strconv.Itoa(to.QueueId),
		"defaultTopic": protocol.TemplateTopic, "defaultTopicQueueNums": strconv.Itoa(createdQueues),
		"sysFlag": strconv.Itoa(systemFlag), "bornTimestamp": protocol.Decimal(time.Now().UnixMilli()),
		"flag": protocol.Decimal(d.Flag), "reconsumeTimes": "0", "properties": string(properties), "batch": "false",
	}}
}

// compressFromBytes is where RocketMQ's own clients start to compress.
const compressFromBytes = 4 << 10

// compressors are kept because each allocates nearly a megabyte. The standard
// library's would take 30 ms to find that a random mebibyte doesn't shrink.
var compressors = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// compress returns the body to send, and the system flag that says what it is.
func compress(body []byte) ([]byte, int) {
	if len(body) < compressFromBytes {
		return body, 0
	}
	writer, _ := compressors.Get().(*zlib.Writer)
	defer compressors.Put(writer)
	var packed bytes.Buffer
	writer.Reset(&packed)
	if _, err := writer.Write(body); err != nil || writer.Close() != nil || packed.Len() >= len(body) {
		return body, 0
	}
	return packed.Bytes(), primitive.FlagCompressed
}

type property struct{ name, value string }

// addedProperties are the fields that travel as properties, but for the due
// time, which is a number. One with an empty value is left out.
func addedProperties(d *message.Delivery) [4]property {
	return [...]property{
		// Consumers see this as the message id.
		{primitive.PropertyUniqueClientMessageIdKeyIndex, d.DeliveryID},
		{primitive.PropertyTags, d.Tag},
		{primitive.PropertyKeys, strings.Join(d.Keys, primitive.PropertyKeySeparator)},
		{message.PropertyID, d.ID},
	}
}

// The framing of a member of a batch. Its integers are big-endian:
//
//	size:4 magic:4 crc:4 flag:4 bodySize:4 body propertiesSize:2 properties
//
// The magic and the CRC are zero, as in rocketmq-client-go's encoder.
const (
	memberFramingBytes = 22
	endOfName          = 0x01
	endOfValue         = 0x02
	separatorBytes     = 2
)

// encodedSize is at least the number of bytes that appendMember adds.
func encodedSize(d *message.Delivery) int {
	const maxDigits = 20
	size := memberFramingBytes + len(d.Body) + len(message.PropertyDueMs) + maxDigits + separatorBytes
	for _, p := range addedProperties(d) {
		size += len(p.name) + len(p.value) + separatorBytes
	}
	for name, value := range d.Properties {
		size += len(name) + len(value) + separatorBytes
	}
	return size
}

// appendMember encodes a message that [fitsBatch] into the body of one.
func appendMember(buf []byte, d *message.Delivery) []byte {
	start := len(buf)
	buf = append(buf, make([]byte, 12)...)
	buf = binary.BigEndian.AppendUint32(buf, uint32(d.Flag))
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(d.Body)))
	buf = append(buf, d.Body...)
	buf = append(buf, 0, 0)

	propertiesStart := len(buf)
	buf = appendDue(appendProperties(buf, d), d)

	binary.BigEndian.PutUint16(buf[propertiesStart-2:], uint16(len(buf)-propertiesStart))
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start))
	return buf
}

// appendProperties appends all but the due time.
func appendProperties(buf []byte, d *message.Delivery) []byte {
	for name, value := range d.Properties {
		buf = appendProperty(buf, name, value)
	}
	for _, p := range addedProperties(d) {
		buf = appendProperty(buf, p.name, p.value)
	}
	return buf
}

func appendDue(buf []byte, d *message.Delivery) []byte {
	buf = append(append(buf, message.PropertyDueMs...), endOfName)
	return append(strconv.AppendInt(buf, d.DueAt.UnixMilli(), 10), endOfValue)
}

func appendProperty(buf []byte, name, value string) []byte {
	if value == "" {
		return buf
	}
	buf = append(append(buf, name...), endOfName)
	return append(append(buf, value...), endOfValue)
}
