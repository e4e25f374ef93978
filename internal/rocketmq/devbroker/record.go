package devbroker

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"maps"
	"math"
	"net/netip"
	"strings"
	"time"
)

// The bits of a message's system flag.
const (
	systemCompressed  = 1 << 0
	systemTransaction = 1 << 2
	systemIPv6Hosts   = 1<<4 | 1<<5
)

// A record is a message. It never changes once it is stored.
type record struct {
	topic               string
	queueID             int
	flag, systemFlag    int64
	bornAtMs            int64
	bornHost, storeHost netip.AddrPort
	reconsumed          int64
	body                []byte
	properties          properties

	// The rest is set when it is stored.
	home     *queue
	offset   int64 // in its queue
	position int64 // in the commit log
	storedAt time.Time
	// A consumer is sent head, body and tail, one after another.
	head, tail []byte
}

// encode lays the record out as a broker's commit log does.
func (r *record) encode() {
	const magic, headBytes = 0xdaa320a7, 88

	r.tail = append([]byte{byte(len(r.topic))}, r.topic...)
	r.tail = binary.BigEndian.AppendUint16(r.tail, uint16(len(r.properties)))
	r.tail = append(r.tail, r.properties...)

	head := append32(make([]byte, 0, headBytes), headBytes+len(r.body)+len(r.tail))
	head = binary.BigEndian.AppendUint32(head, magic)
	head = binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(r.body)&math.MaxInt32)
	head = append32(head, r.queueID)
	head = append32(head, r.flag)
	head = append64(head, r.offset)
	head = append64(head, r.position)
	head = append32(head, r.systemFlag&^systemIPv6Hosts)
	head = appendHost(append64(head, r.bornAtMs), r.bornHost)
	head = appendHost(append64(head, r.storedAt.UnixMilli()), r.storeHost)
	head = append32(head, r.reconsumed)
	head = append64(head, 0) // the position of a transaction's first half
	r.head = append32(head, len(r.body))
}

// id is the broker's own id for the message: where it is stored.
func (r *record) id() string {
	return fmt.Sprintf("%X", append64(appendHost(nil, r.storeHost), r.position))
}

// size is about what the record costs in memory.
func (r *record) size() int {
	const overheadBytes = 384
	return overheadBytes + len(r.body) + len(r.properties) + len(r.tail)
}

func append32[N int | int64](b []byte, n N) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(n))
}

func append64(b []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(n))
}

// appendHost writes four bytes of address and four of port. An IPv6 address is written as zeros.
func appendHost(b []byte, host netip.AddrPort) []byte {
	var address [4]byte
	if host.Addr().Is4() {
		address = host.Addr().As4()
	}
	return append32(append(b, address[:]...), int(host.Port()))
}

func messages(records []*record) []Message {
	all := make([]Message, len(records))
	for i, r := range records {
		all[i] = Message{
			Topic:      r.topic,
			Queue:      r.queueID,
			Offset:     r.offset,
			Body:       r.plainBody(),
			Properties: maps.Collect(r.properties.all()),
			StoredAt:   r.storedAt,
		}
	}
	return all
}

// plainBody is a copy of the body: inflated, or as it was sent if it can't be.
func (r *record) plainBody() []byte {
	if r.systemFlag&systemCompressed != 0 {
		if reader, err := zlib.NewReader(bytes.NewReader(r.body)); err == nil {
			plain, err := io.ReadAll(io.LimitReader(reader, maxInflateBytes+1))
			if err == nil && len(plain) <= maxInflateBytes {
				return plain
			}
		}
	}
	return bytes.Clone(r.body)
}

// properties are in their wire form: each is a name, 0x01, a value and 0x02, with no escaping.
type properties string

func (p properties) all() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for pair := range strings.SplitSeq(string(p), "\x02") {
			if name, value, ok := strings.Cut(pair, "\x01"); ok && !yield(name, value) {
				return
			}
		}
	}
}

func (p properties) get(name string) string {
	for n, value := range p.all() {
		if n == name {
			return value
		}
	}
	return ""
}

// withDefault adds the property, unless it is there already.
func (p properties) withDefault(name, value string) properties {
	if p.get(name) != "" {
		return p
	}
	return properties(name+"\x01"+value+"\x02") + p
}
