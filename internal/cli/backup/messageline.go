package backup

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// payload is bytes in a line: as text if they are valid UTF-8, and else as base64.
type payload struct {
	Text   string `json:"body,omitempty"`
	Binary []byte `json:"body_base64,omitempty"`
}

func payloadOf(body []byte) payload {
	if utf8.Valid(body) {
		return payload{Text: string(body)}
	}
	return payload{Binary: body}
}

func (p payload) bytes() ([]byte, error) {
	switch {
	case p.Text != "" && len(p.Binary) > 0:
		return nil, errors.New("body: body_base64 is given too")
	case p.Text != "":
		return []byte(p.Text), nil
	}
	return p.Binary, nil
}

// messageLine is an [export.Message] in the file.
type messageLine struct {
	label
	ID          string        `json:"id"`
	Topic       string        `json:"topic"`
	OrderKey    string        `json:"order_key,omitempty"`
	State       message.State `json:"state"`
	DueAt       time.Time     `json:"due_at"`
	DueAtMs     int64         `json:"due_at_ms"`
	FirstDueAt  time.Time     `json:"first_due_at,omitzero"`
	CreatedAtMs int64         `json:"created_at_ms"`
	DeliveryID  string        `json:"delivery_id"`
	record.Attributes
	TTL           string         `json:"ttl,omitempty"`
	Attempts      int            `json:"attempts,omitzero"`
	Faults        int            `json:"faults,omitzero"`
	LastError     string         `json:"last_error,omitempty"`
	LastAttemptAt time.Time      `json:"last_attempt_at,omitzero"`
	NextAttemptAt time.Time      `json:"next_attempt_at,omitzero"`
	MaybeSent     bool           `json:"maybe_sent,omitzero"`
	Reason        message.Reason `json:"reason,omitempty"`
	EndedAt       time.Time      `json:"ended_at,omitzero"`
	Unknown       []byte         `json:"unknown_base64,omitempty"`
	// Digest is hex, because many tools round a 64-bit number.
	Digest string `json:"digest,omitempty"`
	payload
}

func messageLineOf(m *export.Message, n int) *messageLine {
	l := &messageLine{
		label: label{typeMessage, n}, ID: m.ID, Topic: m.Topic, OrderKey: m.OrderKey, State: m.State,
		DueAt: m.DueAt, DueAtMs: m.DueAt.UnixMilli(), CreatedAtMs: m.CreatedAt.UnixMilli(), DeliveryID: m.DeliveryID,
		Attempts: m.Attempts, Faults: m.Faults, LastError: m.LastError, LastAttemptAt: m.LastAttemptAt,
		NextAttemptAt: m.NextAttemptAt, MaybeSent: m.MaybeSent, Reason: m.Reason, EndedAt: m.EndedAt,
		FirstDueAt: m.FirstDueAt, Unknown: m.Unknown, Attributes: record.AttributesOf(&m.Message), payload: payloadOf(m.Body),
	}
	if m.Digest != 0 {
		l.Digest = fmt.Sprintf("%016x", m.Digest)
	}
	if m.TTL != 0 {
		l.TTL = m.TTL.String()
	}
	return l
}

func (l *messageLine) entry() (_ export.Entry, err error) {
	m := &export.Message{
		Status: message.Status{
			Message: message.Message{ID: l.ID, Topic: l.Topic, Due: message.At(l.DueAt.UTC()), OrderKey: l.OrderKey},
			State:   l.State, DueAt: l.DueAt.UTC(), CreatedAt: time.UnixMilli(l.CreatedAtMs).UTC(), DeliveryID: l.DeliveryID,
			Attempts: l.Attempts, LastError: l.LastError, NextAttemptAt: l.NextAttemptAt.UTC(), MaybeSent: l.MaybeSent, Reason: l.Reason,
		},
		Faults: l.Faults, LastAttemptAt: l.LastAttemptAt.UTC(), EndedAt: l.EndedAt.UTC(), Unknown: l.Unknown,
		FirstDueAt: l.FirstDueAt.UTC(),
	}
	l.CopyTo(&m.Message)
	if !l.DueAt.Equal(time.UnixMilli(l.DueAtMs)) {
		return nil, errors.New("due_at: it and due_at_ms must both be given, and be the same time")
	}
	if m.Digest, err = strconv.ParseUint(cmp.Or(l.Digest, "0"), 16, 64); err != nil {
		return nil, errors.New("digest: it must be 16 hex digits")
	}
	if l.TTL != "" {
		if m.TTL, err = message.ParseDuration(l.TTL); err != nil {
			return nil, fmt.Errorf("ttl: %w", err)
		}
	}
	m.Body, err = l.bytes()
	return m, err
}
