package wire

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

// This is the only file of the API and the client that spells out a message's fields. Requests,
// batches, schedules and answers all go through it. A new field needs a name, a case in set, a line
// in appendMetadata and a place in messageFieldsJSON.

var (
	timeFields     = []string{"delay", "delay_ms", "at", "at_ms"}
	contentFields  = []string{"topic", "body", "body_base64"}
	metadataFields = []string{"order_key", "tag", "keys", "properties", "flag", "room", "ttl", "queue"}
	messageFields  = slices.Concat(contentFields, timeFields, []string{"id", "source_id"}, metadataFields)
)

// set reads one field of a request's message.
func (d *draft) set(field string, v jsontext.Value) (err error) {
	switch field {
	case "topic":
		d.Topic, err = decodeString(v)
	case "body", "body_base64":
		err = d.setBody(field, v)
	case "delay", "delay_ms", "at", "at_ms":
		err = d.setDue(field, v)
	case "id":
		d.ID, err = decodeString(v)
	case "order_key":
		d.HasOrderKey = true
		d.OrderKey, err = decodeString(v)
	case "tag":
		d.Tag, err = decodeString(v)
	case "keys":
		d.Keys, err = decodeKeys(v)
	case "properties":
		d.Properties, err = decodeProperties(v)
	case "flag":
		d.HasFlag = true
		d.Flag, err = decodeFlag(v)
	case "room":
		d.Room, err = decodeString(v)
	case "ttl":
		d.TTL, err = decodeDuration(v, timetext.TTL)
	case "source_id":
		d.SourceID, err = decodeString(v)
	case "queue":
		d.Queue, err = decodeQueue(v)
	}
	return err
}

// appendMetadata appends all of a message but its body and its due time.
func appendMetadata(dst []byte, m *message.Message) []byte {
	dst = appendText(dst, "id", m.ID)
	dst = appendText(dst, "topic", m.Topic)
	dst = appendText(dst, "order_key", m.OrderKey)
	dst = appendText(dst, "tag", m.Tag)
	if len(m.Keys) > 0 {
		dst = appendStrings(dst, "keys", m.Keys)
	}
	if len(m.Properties) > 0 {
		dst = append(appendName(dst, "properties"), '{')
		for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
			dst = append(appendQuoted(append(appendQuoted(dst, name), ':'), m.Properties[name]), ',')
		}
		dst[len(dst)-1] = '}'
	}
	if m.Flag != 0 {
		dst = appendInt(dst, "flag", int(m.Flag))
	}
	dst = appendText(dst, "room", m.Room)
	if m.TTL != 0 {
		dst = appendText(dst, "ttl", m.TTL.String())
	}
	dst = appendText(dst, "source_id", m.SourceID)
	if !m.Queue.IsZero() {
		dst = append(appendName(dst, "queue"), '{')
		dst = appendText(appendText(dst, "cluster", m.Queue.Cluster), "broker", m.Queue.Broker)
		dst = append(appendInt(dst, "id", m.Queue.ID), '}')
	}
	return dst
}

// messageFieldsJSON is a [message.Message] with JSON names, for reading answers. It is converted
// to one, so the compiler insists that the two have the same fields.
type messageFieldsJSON struct {
	ID         string            `json:"id"`
	Topic      string            `json:"topic"`
	Body       []byte            `json:"body_base64"`
	Due        message.Due       `json:"-"`
	OrderKey   string            `json:"order_key"`
	Tag        string            `json:"tag"`
	Keys       []string          `json:"keys"`
	Properties map[string]string `json:"properties"`
	Flag       int32             `json:"flag"`
	Room       string            `json:"room"`
	TTL        time.Duration     `json:"-"`
	SourceID   string            `json:"source_id"`
	Queue      message.Queue     `json:"queue"`
}

// messageJSON adds the fields that have another type in JSON than in Go.
type messageJSON struct {
	messageFieldsJSON
	BodyText string `json:"body"`
	TTLText  string `json:"ttl"`
}

func (j *messageJSON) message() (m message.Message, err error) {
	m = message.Message(j.messageFieldsJSON)
	if j.BodyText != "" {
		m.Body = []byte(j.BodyText)
	}
	if j.TTLText != "" {
		m.TTL, err = message.ParseDuration(j.TTLText)
	}
	return m, err
}
