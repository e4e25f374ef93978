package redisstore

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/delayd/delayd/message"
)

// A stored record is a fixed header, which the scripts read and stamp; the
// topic, after a length byte; and then Protocol Buffers fields, which only Go
// decodes. A search looks for the keys right after the body and the tag: see
// filter.lua. The id and order key are in its ref.
const (
	// recordMagic tells a newer version from junk.
	recordMagic = 0xd1

	offsetVersion = 1
	offsetState   = 2
	offsetClass   = 3
	offsetSeq     = 4
	offsetDue     = offsetSeq + u48Bytes
	offsetCreated = offsetDue + u48Bytes
	offsetMoved   = offsetCreated + u48Bytes
	offsetNonce   = offsetMoved + u48Bytes
	headerBytes   = offsetNonce + nonceBytes
)

// A field's number is never used again. A field with a zero value is left out.
const (
	fieldBody protowire.Number = iota + 1
	fieldTag
	fieldKey
	fieldPropertyName
	fieldPropertyValue
	fieldRoom
	fieldTTLMs
	fieldDigest
	fieldBodyApart
	fieldAttempts
	fieldFaults
	fieldLastError
	fieldLastAttemptMs
	fieldMaybeSent
	fieldReason
	fieldPackedBody
	fieldUnpackedBytes
	fieldFlag
	fieldFirstDueMs
)

func (r *record) appendHeader(b []byte) []byte {
	b = append(b, recordMagic, formatVersion, byte(r.state), r.class)
	for _, n := range [...]int64{r.seq, r.dueMs, r.createdMs, r.movedMs} {
		b = appendU48(b, n)
	}
	return append(b, r.nonce[:]...)
}

func (r *record) encode() []byte {
	bodyField, body := fieldBody, r.Body
	if r.bodyApart {
		body = nil
	} else if r.packed != nil {
		bodyField, body = fieldPackedBody, r.packed
	}
	const roomForFields = 32
	b := r.appendHeader(make([]byte, 0, headerBytes+len(r.Topic)+len(body)+roomForFields))
	b = append(append(b, byte(len(r.Topic))), r.Topic...)
	b = appendBytes(b, bodyField, body)
	b = appendBytes(b, fieldTag, r.Tag)
	for _, key := range r.Keys {
		b = appendBytes(b, fieldKey, key)
	}
	for name, value := range r.Properties {
		b = appendBytes(appendBytes(b, fieldPropertyName, name), fieldPropertyValue, value)
	}
	b = appendBytes(b, fieldRoom, r.Room)
	b = appendNumber(b, fieldFlag, protowire.EncodeZigZag(int64(r.Flag)))
	b = appendNumber(b, fieldTTLMs, r.TTL.Milliseconds())
	b = appendNumber(b, fieldDigest, r.digest)
	b = appendNumber(b, fieldBodyApart, protowire.EncodeBool(r.bodyApart))
	b = appendNumber(b, fieldUnpackedBytes, r.unpackedBytes)
	b = appendNumber(b, fieldAttempts, r.attempts)
	b = appendNumber(b, fieldFaults, r.faults)
	b = appendBytes(b, fieldLastError, r.lastError)
	b = appendNumber(b, fieldLastAttemptMs, r.lastAttemptMs)
	b = appendNumber(b, fieldMaybeSent, protowire.EncodeBool(r.maybeSent))
	b = appendBytes(b, fieldReason, r.reason)
	if r.rescheduled { // Even a zero is written.
		b = protowire.AppendVarint(protowire.AppendTag(b, fieldFirstDueMs, protowire.VarintType), uint64(r.firstDueMs))
	}
	return append(b, r.unknown...)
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

func isNewer(stored string) bool {
	return len(stored) > offsetVersion && stored[0] == recordMagic && stored[offsetVersion] > formatVersion
}

// decode fills an empty record, from any format so far: they differ only in the fields that they may have.
// It fails with [ErrNewerFormat] or [ErrCorrupt].
func (r *record) decode(key ref, stored string) error {
	if isNewer(stored) {
		return ErrNewerFormat
	}
	if len(stored) <= headerBytes || stored[0] != recordMagic || stored[offsetVersion] == 0 {
		return ErrCorrupt
	}
	r.place = key
	r.ID, r.OrderKey = key.split()
	r.state, r.class, r.seq = state(stored[offsetState]), stored[offsetClass], u48(stored[offsetSeq:])
	r.dueMs, r.createdMs, r.movedMs = u48(stored[offsetDue:]), u48(stored[offsetCreated:]), u48(stored[offsetMoved:])
	copy(r.nonce[:], stored[offsetNonce:])

	topicEnd := headerBytes + 1 + int(stored[headerBytes])
	if r.state > stateCancelled || topicEnd > len(stored) {
		return ErrCorrupt
	}
	r.Topic = stored[headerBytes+1 : topicEnd]
	return r.decodeFields([]byte(stored[topicEnd:]))
}

func (r *record) decodeFields(b []byte) error {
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
			known = r.setBytes(field, value[:len(value):len(value)], &propertyName)
		case protowire.VarintType:
			value, _ := protowire.ConsumeVarint(b[tagLength:])
			known = r.setNumber(field, value)
		default: // Only a later release writes other kinds.
		}
		if !known {
			r.unknown = append(r.unknown, b[:length]...)
		}
		b = b[length:]
	}
	return nil
}

func (r *record) setBytes(field protowire.Number, value []byte, propertyName *string) (known bool) {
	switch field {
	case fieldBody:
		r.Body = value
	case fieldPackedBody:
		r.Body, r.packed = unpackInline(value), value
	case fieldTag:
		r.Tag = string(value)
	case fieldKey:
		r.Keys = append(r.Keys, string(value))
	case fieldPropertyName:
		*propertyName = string(value)
	case fieldPropertyValue:
		if r.Properties == nil {
			r.Properties = map[string]string{}
		}
		r.Properties[*propertyName] = string(value)
	case fieldRoom:
		r.Room = string(value)
	case fieldLastError:
		r.lastError = string(value)
	case fieldReason:
		r.reason = message.Reason(value)
	default:
		return false
	}
	return true
}

func (r *record) setNumber(field protowire.Number, value uint64) (known bool) {
	switch field {
	case fieldFlag:
		r.Flag = int32(protowire.DecodeZigZag(value))
	case fieldFirstDueMs:
		r.firstDueMs, r.rescheduled = int64(value), true
	case fieldTTLMs:
		r.TTL = time.Duration(value) * time.Millisecond
	case fieldDigest:
		r.digest = value
	case fieldBodyApart:
		r.bodyApart = value != 0
	case fieldUnpackedBytes:
		r.unpackedBytes = value
	case fieldAttempts:
		r.attempts = int(value)
	case fieldFaults:
		r.faults = int(value)
	case fieldLastAttemptMs:
		r.lastAttemptMs = int64(value)
	case fieldMaybeSent:
		r.maybeSent = value != 0
	default:
		return false
	}
	return true
}
