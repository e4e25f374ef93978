package record

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/delayd/delayd/message"
)

// A stored record is a fixed header, which the scripts read and fill in; the topic, after a
// length byte; and then Protocol Buffers fields, which only Go decodes. The id and the order
// key are in its [Ref]. lua/lib/record.lua has the same offsets.
const (
	// magic is the first byte. It tells a record of a newer version from junk.
	magic = 0xd1

	offsetVersion = 1
	offsetState   = 2
	offsetClass   = 3
	offsetSeq     = 4
	offsetDue     = offsetSeq + U48Bytes
	offsetCreated = offsetDue + U48Bytes
	offsetMoved   = offsetCreated + U48Bytes
	offsetNonce   = offsetMoved + U48Bytes
	headerBytes   = offsetNonce + len(Nonce{})
)

// AppendHeader appends the part of the record that the scripts read.
func (r *Record) AppendHeader(b []byte) []byte {
	b = append(b, magic, FormatVersion, byte(r.State), r.class)
	for _, n := range [...]int64{r.Seq, r.DueMs, r.CreatedMs, r.MovedMs} {
		b = AppendU48(b, n)
	}
	return append(b, r.Nonce[:]...)
}

// Encode returns the record as it is stored. A field with a zero value is left out.
func (r *Record) Encode() []byte {
	bodyField, body := fieldBody, r.Body
	if r.BodyApart {
		body = nil
	} else if r.compressed != nil {
		bodyField, body = fieldCompressedBody, r.compressed
	}
	const roomForFields = 32
	b := r.AppendHeader(make([]byte, 0, headerBytes+len(r.Topic)+len(body)+roomForFields))
	b = append(append(b, byte(len(r.Topic))), r.Topic...)
	b = appendBytes(b, bodyField, body)
	b = appendMessageFields(b, &r.Message)
	b = appendNumber(b, fieldDigest, r.Digest)
	b = appendNumber(b, fieldBodyApart, protowire.EncodeBool(r.BodyApart))
	b = appendNumber(b, fieldUncompressedBytes, r.uncompressedBytes)
	b = appendNumber(b, fieldAttempts, r.Attempts)
	b = appendNumber(b, fieldFaults, r.Faults)
	b = appendBytes(b, fieldLastError, r.LastError)
	b = appendNumber(b, fieldLastAttemptMs, r.LastAttemptMs)
	b = appendNumber(b, fieldMaybeSent, protowire.EncodeBool(r.MaybeSent))
	b = appendBytes(b, fieldReason, r.Reason)
	if r.Rescheduled { // The field's presence says so, so even a zero is written.
		b = protowire.AppendVarint(protowire.AppendTag(b, fieldFirstDueMs, protowire.VarintType), uint64(r.FirstDueMs))
	}
	return append(r.appendStamps(b), r.Unknown...)
}

// EnqueueArgs returns the arguments of the function in lua/lib/enqueue.lua, given the record's
// encoding. They leave out the part of the header that the function fills in.
func (r *Record) EnqueueArgs(encoded, bodyApart []byte) []any {
	head := encoded[:offsetSeq:offsetSeq]
	if r.CreatedMs != 0 {
		head = AppendU48(head, r.CreatedMs)
	}
	when := make([]byte, 0, 16)
	if _, isDelay := r.Due.Delay(); isDelay {
		when = append(when, '+')
	}
	when = strconv.AppendInt(when, DueMs(r.Due, 0), 10)
	if r.TTL > 0 {
		when = strconv.AppendInt(append(when, ' '), r.TTL.Milliseconds(), 10)
	}
	const roomForSubmit = 6 // submit.lua takes one more.
	return append(make([]any, 0, roomForSubmit), string(r.StoredRef()), head, encoded[offsetMoved:], when, bodyApart)
}

// SetEnqueued works out the times that the script gave the record, which saves sending them back.
func (r *Record) SetEnqueued(scriptTime time.Time) {
	acceptedMs := CeilUnixMs(scriptTime)
	r.CreatedMs, r.DueMs = cmp.Or(r.CreatedMs, acceptedMs), DueMs(r.Due, acceptedMs)
}

// EncodeFilter returns these fields as they would stand in a record, for a script to search for.
func EncodeFilter(key, tag string, reason message.Reason) (keyField, tagField, reasonField []byte) {
	return appendBytes(nil, fieldKey, key), appendBytes(nil, fieldTag, tag), appendBytes(nil, fieldReason, reason)
}

func appendBytes[T ~string | []byte](b []byte, field protowire.Number, value T) []byte {
	if len(value) == 0 {
		return b
	}
	b = protowire.AppendTag(b, field, protowire.BytesType)
	return append(protowire.AppendVarint(b, uint64(len(value))), value...)
}

func appendNumber[T int | int64 | uint64](b []byte, field protowire.Number, value T) []byte {
	if value == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(value))
}

func isNewer(raw string) bool {
	return len(raw) > offsetVersion && raw[0] == magic && raw[offsetVersion] > FormatVersion
}

// Snapshot is a record as it was read. A script that changes a record is given the
// Raw bytes, and does nothing if Redis holds others by then.
type Snapshot struct {
	Record
	Raw string
	// Claimed is set if the message was in a claim, and so was being delivered.
	Claimed bool
}

// DecodeSnapshot is [Record.Decode], with an error that names the message.
func DecodeSnapshot(ref Ref, raw string, claimed bool) (*Snapshot, error) {
	s := &Snapshot{Raw: raw, Claimed: claimed}
	if err := s.Decode(ref, raw); err != nil {
		id, _ := ref.Split()
		return nil, fmt.Errorf("message %q: %w", id, err)
	}
	return s, nil
}

// Decode fills an empty record from any format so far, since they differ only in the fields
// that they may have. It fails with [ErrNewerFormat] or [ErrCorrupt].
func (r *Record) Decode(ref Ref, raw string) error {
	if isNewer(raw) {
		return ErrNewerFormat
	}
	if len(raw) <= headerBytes || raw[0] != magic || raw[offsetVersion] == 0 {
		return ErrCorrupt
	}
	r.readUnder = ref
	r.ID, r.OrderKey = ref.Split()
	r.State, r.class, r.Seq = State(raw[offsetState]), raw[offsetClass], U48(raw[offsetSeq:])
	r.DueMs, r.CreatedMs, r.MovedMs = U48(raw[offsetDue:]), U48(raw[offsetCreated:]), U48(raw[offsetMoved:])
	copy(r.Nonce[:], raw[offsetNonce:])

	topicEnd := headerBytes + 1 + int(raw[headerBytes])
	if r.State > Cancelled || topicEnd > len(raw) {
		return ErrCorrupt
	}
	r.Topic = raw[headerBytes+1 : topicEnd]
	return r.decodeFields([]byte(raw[topicEnd:]))
}

// AreUnknownFields reports whether b is well-formed fields, none of which this release knows.
func AreUnknownFields(b []byte) bool {
	var r Record
	return r.decodeFields(b) == nil && len(r.Unknown) == len(b)
}

func (r *Record) decodeFields(b []byte) error {
	var propertyName string
	for len(b) > 0 {
		field, kind, length := protowire.ConsumeField(b)
		if length < 0 {
			return ErrCorrupt
		}
		_, _, tagLength := protowire.ConsumeTag(b)
		known := false
		switch kind {
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(b[tagLength:])
			known = r.setBytes(field, value[:len(value):len(value)]) || setMessageBytes(&r.Message, field, value, &propertyName)
		case protowire.VarintType:
			value, _ := protowire.ConsumeVarint(b[tagLength:])
			known = r.setNumber(field, value) || setMessageNumber(&r.Message, field, value)
		default: // Only a later release writes other kinds.
		}
		if !known {
			r.Unknown = append(r.Unknown, b[:length]...)
		}
		b = b[length:]
	}
	return nil
}

func (r *Record) setBytes(field protowire.Number, value []byte) (known bool) {
	switch field {
	case fieldBody:
		r.Body = value
	case fieldCompressedBody:
		r.Body, r.compressed = decompressInline(value), value
	case fieldLastError:
		r.LastError = string(value)
	case fieldReason:
		r.Reason = message.Reason(value)
	default:
		return false
	}
	return true
}

func (r *Record) setNumber(field protowire.Number, value uint64) (known bool) {
	switch field {
	case fieldFirstDueMs:
		r.FirstDueMs, r.Rescheduled = int64(value), true
	case fieldDigest:
		r.Digest = value
	case fieldBodyApart:
		r.BodyApart = value != 0
	case fieldUncompressedBytes:
		r.uncompressedBytes = value
	case fieldAttempts:
		r.Attempts = int(value)
	case fieldFaults:
		r.Faults = int(value)
	case fieldLastAttemptMs:
		r.LastAttemptMs = int64(value)
	case fieldMaybeSent:
		r.MaybeSent = value != 0
	default:
		return r.setStampNumber(field, value)
	}
	return true
}
