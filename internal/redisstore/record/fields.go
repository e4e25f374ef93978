package record

import (
	"bytes"
	"maps"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/delayd/delayd/message"
)

// This is the one file of the store that a new field of [message.Message] touches:
//
//  1. Give it the next number below.
//  2. Write it in appendMessageFields, and read it in setMessageBytes or setMessageNumber.
//  3. Add it to [Attributes] and its two conversions, for schedules and exports.
//
// The comparison of duplicates then covers it. It must be left out when it is zero, and must stay
// out of the checksum. A node that doesn't know it keeps it when it rewrites a record or a schedule.

// The numbers of a record's Protocol Buffers fields. Never reuse one.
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
	fieldCompressedBody
	fieldUncompressedBytes
	fieldFlag
	fieldFirstDueMs
	fieldSourceID
	fieldSourceIsID
	fieldQueueCluster
	fieldQueueBroker
	fieldQueueID
	fieldQueueIsInKey
	fieldPosition
	fieldChangedMs
	fieldChangedPosition
)

// appendMessageFields writes all of a message but its id, order key, topic, due time and body.
// The tag, the keys and the source id must come first, where lua/lib/filter.lua looks for them.
func appendMessageFields(b []byte, m *message.Message) []byte {
	b = appendBytes(b, fieldTag, m.Tag)
	for _, key := range m.Keys {
		b = appendBytes(b, fieldKey, key)
	}
	b = appendSource(b, m)
	for name, value := range m.Properties {
		b = appendBytes(b, fieldPropertyName, name)
		b = protowire.AppendString(protowire.AppendTag(b, fieldPropertyValue, protowire.BytesType), value) // Even if empty.
	}
	b = appendBytes(b, fieldRoom, m.Room)
	b = appendNumber(b, fieldFlag, protowire.EncodeZigZag(int64(m.Flag)))
	return appendNumber(b, fieldTTLMs, m.TTL.Milliseconds())
}

// appendSource writes the source id and the queue. Mostly they repeat the id and the order key,
// which the record's ref holds, and then a mark stands for each.
func appendSource(b []byte, m *message.Message) []byte {
	if m.SourceID != "" && m.SourceID == m.ID {
		b = appendNumber(b, fieldSourceIsID, 1)
	} else {
		b = appendBytes(b, fieldSourceID, m.SourceID)
	}
	b = appendBytes(b, fieldQueueCluster, m.Queue.Cluster)
	if m.OrderKey != "" && m.IsOrderedByQueue() {
		return appendNumber(b, fieldQueueIsInKey, 1)
	}
	return appendNumber(appendBytes(b, fieldQueueBroker, m.Queue.Broker), fieldQueueID, m.Queue.ID)
}

// setMessageBytes keeps a property's name in propertyName until its value follows.
func setMessageBytes(m *message.Message, field protowire.Number, value []byte, propertyName *string) (known bool) {
	switch field {
	case fieldTag:
		m.Tag = string(value)
	case fieldKey:
		m.Keys = append(m.Keys, string(value))
	case fieldPropertyName:
		*propertyName = string(value)
	case fieldPropertyValue:
		if m.Properties == nil {
			m.Properties = map[string]string{}
		}
		m.Properties[*propertyName] = string(value)
	case fieldRoom:
		m.Room = string(value)
	case fieldSourceID:
		m.SourceID = string(value)
	case fieldQueueCluster:
		m.Queue.Cluster = string(value)
	case fieldQueueBroker:
		m.Queue.Broker = string(value)
	default:
		return false
	}
	return true
}

func setMessageNumber(m *message.Message, field protowire.Number, value uint64) (known bool) {
	switch field {
	case fieldFlag:
		m.Flag = int32(protowire.DecodeZigZag(value))
	case fieldTTLMs:
		m.TTL = time.Duration(value) * time.Millisecond
	case fieldSourceIsID:
		m.SourceID = m.ID
	case fieldQueueID:
		m.Queue.ID = int(value)
	case fieldQueueIsInKey:
		inKey := ParseQueueKey(m.OrderKey)
		m.Queue.Broker, m.Queue.ID = inKey.Broker, inKey.ID
	default:
		return false
	}
	return true
}

// Attributes are the fields that a stored schedule and a line of an export write alike, as JSON.
// Each of those has its own form for the id, topic, order key, body, due time and TTL.
type Attributes struct {
	Tag        string            `json:"tag,omitempty"`
	Keys       []string          `json:"keys,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Flag       int32             `json:"flag,omitzero"`
	Room       string            `json:"room,omitempty"`
	SourceID   string            `json:"source_id,omitempty"`
	Queue      message.Queue     `json:"queue,omitzero"`
}

// AttributesOf returns those of a message.
func AttributesOf(m *message.Message) Attributes {
	return Attributes{m.Tag, m.Keys, m.Properties, m.Flag, m.Room, m.SourceID, m.Queue}
}

// CopyTo is the reverse of [AttributesOf].
func (a Attributes) CopyTo(m *message.Message) {
	m.Tag, m.Keys, m.Properties, m.Flag, m.Room = a.Tag, a.Keys, a.Properties, a.Flag, a.Room
	m.SourceID, m.Queue = a.SourceID, a.Queue
}

// SamePayload reports whether two records have the same body and fields, apart from the ignored
// properties and what may differ between two tries: the room, which may be that of whichever node
// took the submit, the source id and the queue.
func (r *Record) SamePayload(other *Record, ignoredProperties ...string) bool {
	split := func(m message.Message) (properties map[string]string, rest []byte) {
		properties = maps.Clone(m.Properties)
		for _, name := range ignoredProperties {
			delete(properties, name)
		}
		m.Properties, m.Room, m.SourceID, m.Queue = nil, "", "", message.Queue{}
		return properties, appendMessageFields(nil, &m)
	}
	ourProperties, ours := split(r.Message)
	theirProperties, theirs := split(other.Message)
	return r.bodyDigest() == other.bodyDigest() && bytes.Equal(ours, theirs) && maps.Equal(ourProperties, theirProperties)
}

// RoughBytes estimates the size of a message from the fields that can be large. Keys, or a source
// id that is not the id, add searchableBytes, so that filter.lua can tell from a small size that
// there is nothing to search.
func RoughBytes(m *message.Message) int {
	const searchableBytes, bytesPerKey = 256, 16
	size := len(m.Body) + len(m.Tag)
	if len(m.Keys) > 0 || m.SourceID != "" && m.SourceID != m.ID {
		size += searchableBytes
	}
	for _, key := range m.Keys {
		size += bytesPerKey + len(key)
	}
	for name, value := range m.Properties {
		size += len(name) + len(value)
	}
	return size
}
