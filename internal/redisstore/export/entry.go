package export

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// maxUnknownBytes bounds the fields of a later release in one message.
const maxUnknownBytes = 64 << 10

// Entry is one part of a namespace: a [*Control], [*Layout], [*Message], [*Cancel], [*record.Schedule] or [*Corrupt].
type Entry interface {
	// Validate says why an import would refuse the entry.
	Validate() error
}

// Control is a topic's pause and rate limit.
type Control struct {
	Topic string
	message.Control
}

// Validate implements [Entry].
func (c *Control) Validate() error {
	return cmp.Or(message.ValidateTopic(c.Topic), message.ValidateRate(c.PerSecond))
}

// Layout is a destination's note of how it spreads a topic's order keys.
type Layout struct {
	Name   string
	Layout []byte
}

// Validate implements [Entry].
func (l *Layout) Validate() error {
	if l.Name == "" {
		return errors.New("name: it is missing")
	}
	return nil
}

// Cancel is a remembered cancel.
type Cancel struct {
	ID string
	// Topic is a name, a pattern with *, or empty for every topic.
	Topic string
	Until time.Time
}

// Validate implements [Entry].
func (c *Cancel) Validate() error {
	target := message.Ref{ID: c.ID, Topic: strings.ReplaceAll(c.Topic, "*", "x")}
	return cmp.Or(target.Validate(), record.CheckTime("until", c.Until, true))
}

// Corrupt is a message or a schedule that can't be read. An import stores nothing for it.
type Corrupt struct {
	ID, OrderKey string
	// Schedule is the name of a schedule, which has none of the other fields.
	Schedule string
	// Record is what Redis holds.
	Record []byte
}

// Validate implements [Entry].
func (*Corrupt) Validate() error { return nil }

// Message is a waiting message, a dead letter or a receipt.
type Message struct {
	// Status is never Delivering: such a message is Scheduled and MaybeSent.
	// An import ignores its Due, and goes by DueAt.
	message.Status
	// Faults is how many failed attempts count towards the limit of attempts.
	Faults        int
	LastAttemptAt time.Time
	// FirstDueAt is the due time that was first asked for, if it has been rescheduled.
	FirstDueAt time.Time
	// EndedAt is when it was delivered, was cancelled or died.
	EndedAt time.Time
	// Digest is the hash of a receipt's body, by which it knows a duplicate.
	Digest uint64
	// Unknown has the fields that a later release put in its record.
	Unknown []byte
}

// Validate implements [Entry]. It reads no clock, so an entry doesn't spoil with age.
func (m *Message) Validate() error {
	content := m.Message
	content.Due = message.After(0)
	err := cmp.Or(
		m.Ref().Validate(), content.Validate(), m.checkState(),
		record.CheckTime("due_at", m.DueAt, true),
		record.CheckTime("created_at_ms", m.CreatedAt, true),
		record.CheckTime("next_attempt_at", m.NextAttemptAt, false),
		record.CheckTime("last_attempt_at", m.LastAttemptAt, false),
		record.CheckTime("first_due_at", m.FirstDueAt, false),
		record.CheckTime("ended_at", m.EndedAt, m.State != message.Scheduled),
	)
	switch createdMs, _, ok := record.ParseDeliveryID(m.DeliveryID); {
	case err != nil:
		return err
	case !ok || createdMs != m.CreatedAt.UnixMilli():
		return errors.New("delivery_id: it must be 32 hex digits, the first 12 of them created_at_ms")
	case len(m.Unknown) > maxUnknownBytes || !record.AreUnknownFields(m.Unknown):
		return fmt.Errorf("unknown_base64: it is not up to %d KiB of a later release's fields", maxUnknownBytes>>10)
	case m.State.Live() && m.Reason != message.ReasonCorrupt && !m.record().MatchesChecksum():
		return errors.New("the message is not as it was submitted: it doesn't match the checksum in its delivery_id")
	}
	return nil
}

func (m *Message) checkState() error {
	switch {
	case !slices.Contains(record.PublicStates[:], m.State):
		return fmt.Errorf("state: %.32q is none of scheduled, dead, delivered and cancelled", m.State)
	case m.State.Live() == (m.Digest != 0):
		return errors.New("digest: a delivered or cancelled message has one, and no other")
	case !m.State.Live() && len(m.Body) > 0:
		return fmt.Errorf("body: a %s message has none", m.State)
	case m.State == message.Scheduled && !m.EndedAt.IsZero():
		return errors.New("ended_at: a scheduled message has none")
	case m.State != message.Scheduled && !m.NextAttemptAt.IsZero():
		return fmt.Errorf("next_attempt_at: a %s message has none", m.State)
	case m.Attempts < 0 || m.Faults < 0:
		return errors.New("attempts and faults: they can't be negative")
	case len(m.LastError) > record.MaxErrorBytes || len(m.Reason) > record.MaxErrorBytes:
		return fmt.Errorf("last_error and reason: each may have %d bytes", record.MaxErrorBytes)
	}
	return nil
}

// messageOf converts a record whose body is loaded.
func messageOf(r *record.Record) *Message {
	m := &Message{Status: r.Status(false), Faults: r.Faults, Unknown: r.Unknown}
	m.Reason = r.Reason // A corrupt message keeps it through a redrive.
	if r.IsReceipt() {
		m.Digest = r.Digest
	}
	if r.Rescheduled {
		m.FirstDueAt = time.UnixMilli(r.FirstDueMs).UTC()
	}
	if r.LastAttemptMs != 0 {
		m.LastAttemptAt = record.TimeOf(r.LastAttemptMs)
	}
	if r.State != record.Scheduled {
		m.EndedAt = record.TimeOf(r.MovedMs)
	}
	return m
}

// record is the reverse of [messageOf], for a valid entry. Redis adds the sequence number.
func (m *Message) record() *record.Record {
	r := record.New(&m.Message)
	r.State = record.State(slices.Index(record.PublicStates[:], m.State))
	r.CreatedMs, r.Nonce, _ = record.ParseDeliveryID(m.DeliveryID)
	r.DueMs, r.LastAttemptMs = record.CeilUnixMs(m.DueAt), record.CeilUnixMs(m.LastAttemptAt)
	r.MovedMs = max(record.CeilUnixMs(m.NextAttemptAt), record.CeilUnixMs(m.EndedAt))
	r.Attempts, r.Faults, r.LastError, r.MaybeSent = m.Attempts, m.Faults, m.LastError, m.MaybeSent
	r.FirstDueMs, r.Rescheduled = record.CeilUnixMs(m.FirstDueAt), !m.FirstDueAt.IsZero()
	r.Reason, r.Unknown = m.Reason, m.Unknown
	if r.IsReceipt() {
		r.Digest = m.Digest
	}
	return r
}
