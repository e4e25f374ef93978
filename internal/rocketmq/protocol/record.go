package protocol

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"net/netip"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// Record is a message as a broker stores it, and as a pull returns it. Each field is shown with its
// size in bytes; "4+" is a length of 4 bytes and then that many more. Numbers are big-endian.
//
//	size:4 magic:4 crc:4 queue:4 flag:4 offset:8 position:8 sysFlag:4 bornAt:8 bornHost:8
//	storedAt:8 storeHost:8 reconsumeTimes:4 transaction:8 body:4+ topic:1+ properties:2+
//
// A host is an address and a port, and takes 12 bytes more in IPv6.
type Record []byte

const (
	offsetAt, positionAt, sysFlagAt, storedAtAt, bodyAt = 20, 28, 36, 56, 88

	ipv6ExtraBytes = 12
	minRecordBytes = bodyAt + 3 // with no body, topic or properties

	recordMagic    = 0xdaa320a7
	longTopicMagic = 0xdaa320ab // marks a record whose topic's length takes two bytes
)

var errShortRecord = errors.New("the broker sent a message that is cut short")

// SplitRecords splits the body of a pull's response. It copies each record, so that holding one
// doesn't keep the rest in memory.
func SplitRecords(body []byte) (records []Record, err error) {
	for len(body) > 0 {
		if len(body) < minRecordBytes {
			return nil, errShortRecord
		}
		size := int64(binary.BigEndian.Uint32(body))
		if size < minRecordBytes || size > int64(len(body)) {
			return nil, errShortRecord
		}
		records, body = append(records, bytes.Clone(body[:size])), body[size:]
	}
	return records, nil
}

func (r Record) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(r[at:])) }

// Offset is the record's place in its queue.
func (r Record) Offset() int64 { return r.int64At(offsetAt) }

// SetOffset changes that.
func (r Record) SetOffset(offset int64) { binary.BigEndian.PutUint64(r[offsetAt:], uint64(offset)) }

// Position is its place in the commit log, the file that holds all of a broker's queues.
func (r Record) Position() int64 { return r.int64At(positionAt) }

// StoredAt is when the broker stored it, by the broker's clock.
func (r Record) StoredAt() time.Time { return time.UnixMilli(r.int64At(r.storedAtIndex())) }

// StoreHost is the host:port of the broker that stored it, or empty if the record is cut short.
func (r Record) StoreHost() string {
	host, _ := readHost(&cursor{rest: r[r.storedAtIndex()+8:]}, r.hasSysFlag(sysFlagStoreHostV6))
	return host
}

func (r Record) storedAtIndex() int {
	if r.hasSysFlag(sysFlagBornHostV6) {
		return storedAtAt + ipv6ExtraBytes
	}
	return storedAtAt
}

func (r Record) hasSysFlag(flag uint32) bool { return binary.BigEndian.Uint32(r[sysFlagAt:])&flag != 0 }

// Decode returns the message as rocketmq-client-go would. That library's own decoder took a third
// of a consumer's time, inflates without limit, and passes on a corrupt body.
func (r Record) Decode(q Queue) (*primitive.MessageExt, error) {
	c, m := cursor{rest: r}, &primitive.MessageExt{}
	m.Queue, m.StoreSize = &q, int32(c.number(4))
	topicLengthBytes := 1
	if c.number(4) == longTopicMagic {
		topicLengthBytes = 2
	}
	m.BodyCRC = int32(c.number(4))
	c.take(4) // the queue's id
	m.Flag, m.QueueOffset, m.CommitLogOffset, m.SysFlag = int32(c.number(4)), c.number(8), c.number(8), int32(c.number(4))
	m.BornTimestamp = c.number(8)
	m.BornHost, _ = readHost(&c, m.SysFlag&sysFlagBornHostV6 != 0)
	m.StoreTimestamp = c.number(8)
	var storeHost []byte
	m.StoreHost, storeHost = readHost(&c, m.SysFlag&sysFlagStoreHostV6 != 0)
	m.ReconsumeTimes, m.PreparedTransactionOffset = int32(c.number(4)), c.number(8)
	m.Body, m.Topic = c.sized(4), string(c.sized(topicLengthBytes))
	properties := Properties(c.sized(2)).Map()
	if c.short {
		return nil, errShortRecord
	}
	m.WithProperties(properties)
	m.OffsetMsgId = offsetID(storeHost, m.CommitLogOffset)
	m.MsgId = cmp.Or(properties[PropertyUniqueKey], m.OffsetMsgId)
	if properties[PropertyTransaction] == "true" {
		m.TransactionId = m.MsgId
	}
	plain, err := Inflate(m.Body, m.SysFlag)
	if err != nil {
		return m, err
	}
	m.Body = plain
	if kind := m.SysFlag & compressionBits; m.SysFlag&SysFlagCompressed != 0 && (kind == compressionLZ4 || kind == compressionZstd) {
		// rocketmq-client-go leaves these two to the handler, which may see the flag and inflate again.
		m.SysFlag &^= SysFlagCompressed | compressionBits
	}
	return m, nil
}

func readHost(c *cursor, ipv6 bool) (text string, encoded []byte) {
	size := 4
	if ipv6 {
		size += ipv6ExtraBytes
	}
	encoded = c.take(size + 4)
	if encoded == nil {
		return "", nil
	}
	addr, _ := netip.AddrFromSlice(encoded[:size])
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(encoded[size+2:])).String(), encoded
}

// offsetID is a broker's id for a message: its own host and the message's position, in hex.
func offsetID(host []byte, position int64) string {
	const digits = "0123456789ABCDEF"
	text := make([]byte, 0, 64)
	for _, b := range append64(append(make([]byte, 0, 32), host...), position) {
		text = append(text, digits[b>>4], digits[b&15])
	}
	return string(text)
}

// StoredMessage is what a broker makes a [Record] of: a send of one message, and where it went.
type StoredMessage struct {
	Send
	Offset, Position    int64
	StoredAt            time.Time
	BornHost, StoreHost netip.AddrPort
}

// Encode returns the parts of the record before and after the body, so that it needn't be copied.
func (m *StoredMessage) Encode() (head, tail []byte) {
	tail = append([]byte{byte(len(m.Topic))}, m.Topic...)
	tail = append(binary.BigEndian.AppendUint16(tail, uint16(len(m.Properties))), m.Properties...)

	head = append32(make([]byte, 0, bodyAt), bodyAt+len(m.Body)+len(tail))
	head = append32(append32(head, uint32(recordMagic)), crc32.ChecksumIEEE(m.Body)&math.MaxInt32)
	head = append32(append32(head, m.QueueID), m.Flag)
	head = append64(append64(head, m.Offset), m.Position)
	head = append32(head, m.SysFlag&^(sysFlagBornHostV6|sysFlagStoreHostV6))
	head = appendHost(append64(head, m.BornAtMs), m.BornHost)
	head = appendHost(append64(head, m.StoredAt.UnixMilli()), m.StoreHost)
	head = append32(head, m.ReconsumeTimes)
	head = append64(head, 0) // the position of a transaction's first half
	return append32(head, len(m.Body)), tail
}

// ID is the broker's own id for the message, which says where it is stored.
func (m *StoredMessage) ID() string { return offsetID(appendHost(nil, m.StoreHost), m.Position) }

// appendHost writes an IPv4 address and a port. Any other address is written as zeros.
func appendHost(buf []byte, host netip.AddrPort) []byte {
	var address [4]byte
	if addr := host.Addr().Unmap(); addr.Is4() {
		address = addr.As4()
	}
	return append32(append(buf, address[:]...), int(host.Port()))
}
