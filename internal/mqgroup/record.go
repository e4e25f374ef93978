package mqgroup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// Record is a message as a broker stores it. It starts with these, in big-endian order:
//
//	size:4 magic:4 crc:4 queue:4 flag:4 offset:8 position:8 systemFlag:4 bornAt:8 bornHost:8 storedAt:8
//
// An IPv6 host takes 12 bytes more.
type Record []byte

const (
	offsetAt, positionAt, systemFlagAt, storedAtAt = 20, 28, 36, 56

	ipv6Extra = 12
	// leastRecordBytes is that of a record with no body, topic or properties.
	leastRecordBytes = 91
)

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

var errBadRecord = errors.New("the broker sent a message that is cut short")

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

// Decode gives the message as rocketmq-client-go does, and like it can panic on a damaged one.
func (r Record) Decode(q Queue) *primitive.MessageExt {
	m := primitive.DecodeMessage(r)[0]
	*m.Queue = q
	if m.GetProperty(primitive.PropertyTransactionPrepared) == "true" {
		m.TransactionId = m.MsgId
	}
	return m
}
