package mqgroup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Record is a message as a broker stores it, in big-endian order:
//
//	size:4 magic:4 crc:4 queue:4 flag:4 offset:8 position:8 systemFlag:4
//	bornAt:8 bornHost:8 storedAt:8 storeHost:8 retries:4 transaction:8 body:4+ topic:1+ properties:2+
//
// A host is an address and a port, and takes 12 bytes more in IPv6. The last three follow their lengths.
type Record []byte

const (
	offsetAt, positionAt, systemFlagAt, storedAtAt = 20, 28, 36, 56

	ipv6Extra = 12
	// leastRecordBytes is that of a record with no body, topic or properties.
	leastRecordBytes = 91
	// longTopicMagic marks a record whose topic's length takes two bytes.
	longTopicMagic = 0xdaa320ab
)

var errBadRecord = errors.New("the broker sent a message that is cut short")

// splitRecords copies each, so that one that is held doesn't keep the rest in memory.
func splitRecords(body []byte) (records []Record, err error) {
	for len(body) > 0 {
		if len(body) < leastRecordBytes {
			return nil, errBadRecord
		}
		size := int64(binary.BigEndian.Uint32(body))
		if size < leastRecordBytes || size > int64(len(body)) {
			return nil, errBadRecord
		}
		records, body = append(records, bytes.Clone(body[:size])), body[size:]
	}
	return records, nil
}

func (r Record) number(at int) int64 { return int64(binary.BigEndian.Uint64(r[at:])) }

// Offset is its place in its queue.
func (r Record) Offset() int64 { return r.number(offsetAt) }

// StoredAt is by the broker's clock.
func (r Record) StoredAt() time.Time {
	if binary.BigEndian.Uint32(r[systemFlagAt:])&primitive.FlagBornHostV6 != 0 {
		return time.UnixMilli(r.number(storedAtAt + ipv6Extra))
	}
	return time.UnixMilli(r.number(storedAtAt))
}

// Decode gives the message as rocketmq-client-go does. That library's own decoder
// took a third of a consumer's time, inflates without limit, and passes on a damaged body.
func (r Record) Decode(q Queue) (*primitive.MessageExt, error) {
	c, m := protocol.Cursor{Rest: r}, &primitive.MessageExt{}
	m.Queue, m.StoreSize = &q, int32(c.Number(4))
	topicLengthBytes := 1
	if c.Number(4) == longTopicMagic {
		topicLengthBytes = 2
	}
	m.BodyCRC = int32(c.Number(4))
	c.Take(4)
	m.Flag, m.QueueOffset, m.CommitLogOffset, m.SysFlag = int32(c.Number(4)), c.Number(8), c.Number(8), int32(c.Number(4))
	m.BornTimestamp = c.Number(8)
	m.BornHost, _ = readHost(&c, m.SysFlag&primitive.FlagBornHostV6 != 0)
	m.StoreTimestamp = c.Number(8)
	var storeHost []byte
	m.StoreHost, storeHost = readHost(&c, m.SysFlag&primitive.FlagStoreHostV6 != 0)
	m.ReconsumeTimes, m.PreparedTransactionOffset = int32(c.Number(4)), c.Number(8)
	m.Body, m.Topic = c.Text(4), string(c.Text(topicLengthBytes))
	properties := readProperties(string(c.Text(2)))
	if c.Short {
		return nil, errBadRecord
	}
	m.WithProperties(properties)
	m.OffsetMsgId = upperHex(storeHost, r[positionAt:positionAt+8])
	if m.MsgId = properties[primitive.PropertyUniqueClientMessageIdKeyIndex]; m.MsgId == "" {
		m.MsgId = m.OffsetMsgId
	}
	if properties[primitive.PropertyTransactionPrepared] == "true" {
		m.TransactionId = m.MsgId
	}
	return m, inflate(m)
}

func readHost(c *protocol.Cursor, ipv6 bool) (text string, stored []byte) {
	size := 4
	if ipv6 {
		size += ipv6Extra
	}
	if stored = c.Take(size + 4); stored == nil {
		return "", nil
	}
	addr, _ := netip.AddrFromSlice(stored[:size])
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(stored[size+2:])).String(), stored
}

func upperHex(parts ...[]byte) string {
	const digits = "0123456789ABCDEF"
	text := make([]byte, 0, 64)
	for _, part := range parts {
		for _, b := range part {
			text = append(text, digits[b>>4], digits[b&15])
		}
	}
	return string(text)
}

// readProperties reads a name, 0x01, a value and 0x02, over and over. Of two values
// the first counts: a broker appends a batch's properties to each member's own, and with
// them the UNIQ_KEY that Java's client gives the whole batch.
func readProperties(text string) map[string]string {
	properties := map[string]string{}
	for pair := range strings.SplitSeq(text, "\x02") {
		if name, value, ok := strings.Cut(pair, "\x01"); ok && properties[name] == "" {
			properties[name] = value
		}
	}
	return properties
}
