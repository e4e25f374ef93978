package redisstore

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// Entry is a part of a namespace, as [Store.Export] gives it and [Importer.Import]
// takes it: a [*SavedControl], [*SavedLayout], [*SavedMessage], [*SavedCancel], [*Schedule] or [*Damaged].
type Entry interface {
	// Validate says why Import would refuse the entry.
	Validate() error
	isEntry()
}

// SavedControl is a topic's pause and rate limit.
type SavedControl struct {
	Topic string
	message.Control
}

// SavedLayout is what [Store.SaveLayout] keeps.
type SavedLayout struct {
	Name   string
	Layout []byte
}

// SavedMessage is a waiting message, a dead letter or a receipt.
type SavedMessage struct {
	// Status is never Delivering: such a message is Scheduled and MaybeSent.
	// Import ignores its Due, for DueAt.
	message.Status
	// Faults and LastAttemptAt are those of [Batch.Faults].
	Faults        int
	LastAttemptAt time.Time
	// FirstDueAt is the due time that was first asked for, if it has been rescheduled.
	FirstDueAt time.Time
	// EndedAt is when it was delivered, was cancelled or died.
	EndedAt time.Time
	// Digest stands for a receipt's body, so that it knows a duplicate.
	Digest uint64
	// Unknown has the fields that a later release put in its record.
	Unknown []byte
}

// SavedCancel is a remembered cancel.
type SavedCancel struct {
	ID string
	// Topic is a name, a pattern as [topicset.Of] takes it, or empty for every topic.
	Topic string
	Until time.Time
}

// Damaged is a message or a schedule that can't be read. Import stores nothing for it.
type Damaged struct {
	ID, OrderKey string
	// Schedule is the name of a schedule, which has none of the other fields.
	Schedule string
	// Record is what Redis holds.
	Record []byte
}

func (*SavedControl) isEntry() {}
func (*SavedLayout) isEntry()  {}
func (*SavedMessage) isEntry() {}
func (*SavedCancel) isEntry()  {}
func (*Schedule) isEntry()     {}
func (*Damaged) isEntry()      {}

// Validate implements [Entry].
func (c *SavedControl) Validate() error {
	return cmp.Or(message.ValidateTopic(c.Topic), message.ValidateRate(c.PerSecond))
}

// Validate implements [Entry].
func (l *SavedLayout) Validate() error {
	if l.Name == "" {
		return errors.New("name: it is missing")
	}
	return nil
}

// Validate implements [Entry].
func (c *SavedCancel) Validate() error {
	target := message.Ref{ID: c.ID, Topic: strings.ReplaceAll(c.Topic, "*", "x")}
	return cmp.Or(target.Validate(), checkTime("until", c.Until, true))
}

// Validate implements [Entry].
func (*Damaged) Validate() error { return nil }

// Validate implements [Entry]. It reads no clock, so an entry doesn't spoil with age.
func (m *SavedMessage) Validate() error {
	content := m.Message
	content.Due = message.After(0)
	_, nonceErr := m.nonce()
	err := cmp.Or(
		m.Ref().Validate(), content.Validate(), m.checkState(),
		checkTime("due_at", m.DueAt, true), checkTime("created_at_ms", m.CreatedAt, true),
		checkTime("next_attempt_at", m.NextAttemptAt, false), checkTime("last_attempt_at", m.LastAttemptAt, false),
		checkTime("first_due_at", m.FirstDueAt, false), checkTime("ended_at", m.EndedAt, m.State != message.Scheduled), nonceErr, m.checkUnknown(),
	)
	if err == nil && m.State.Live() && m.Reason != message.ReasonCorrupt && !m.record().intact() {
		return errors.New("the message is not as it was submitted: it doesn't match the checksum in its delivery_id")
	}
	return err
}

func (m *SavedMessage) checkState() error {
	_, known := storedState(m.State)
	switch {
	case !known:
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
	case len(m.LastError) > maxErrorBytes || len(m.Reason) > maxErrorBytes:
		return fmt.Errorf("last_error and reason: each may have %d bytes", maxErrorBytes)
	}
	return nil
}

// checkTime keeps a time within what a record and RFC 3339 can both hold.
func checkTime(field string, t time.Time, required bool) error {
	switch {
	case t.IsZero() && required:
		return errors.New(field + ": it is missing")
	case !t.IsZero() && (t.Unix() < 0 || t.UTC().Year() > 9999):
		return errors.New(field + ": it is not in the years 1970 to 9999")
	}
	return nil
}

// checkUnknown refuses bytes that would damage the record, or change its known fields.
func (m *SavedMessage) checkUnknown() error {
	const maxUnknownBytes = 64 << 10
	if len(m.Unknown) == 0 {
		return nil
	}
	var r record
	if len(m.Unknown) > maxUnknownBytes || r.decodeFields(m.Unknown) != nil || len(r.unknown) != len(m.Unknown) {
		return fmt.Errorf("unknown_base64: it is not up to %d KiB of a later release's fields", maxUnknownBytes>>10)
	}
	return nil
}

// nonce is the reverse of [record.deliveryID].
func (m *SavedMessage) nonce() (nonce [nonceBytes]byte, err error) {
	id, err := hex.DecodeString(m.DeliveryID)
	if err != nil || len(id) != u48Bytes+nonceBytes || u48(string(id)) != m.CreatedAt.UnixMilli() {
		return nonce, errors.New("delivery_id: it must be 32 hex digits, the first 12 of them created_at_ms")
	}
	return [nonceBytes]byte(id[u48Bytes:]), nil
}

func storedState(s message.State) (stored state, known bool) {
	switch s {
	case message.Scheduled:
		return stateScheduled, true
	case message.Dead:
		return stateDead, true
	case message.Delivered:
		return stateDelivered, true
	case message.Cancelled:
		return stateCancelled, true
	default:
		return 0, false
	}
}

// saved returns a record whose body is loaded as an entry.
func (r *record) saved() *SavedMessage {
	m := &SavedMessage{Status: r.status(false), Faults: r.faults, Unknown: r.unknown}
	m.Reason = r.reason // A damaged message keeps it through a redrive.
	if r.isReceipt() {
		m.Digest = r.digest
	}
	if r.rescheduled {
		m.FirstDueAt = time.UnixMilli(r.firstDueMs).UTC()
	}
	if r.lastAttemptMs != 0 {
		m.LastAttemptAt = timeOf(r.lastAttemptMs)
	}
	if r.state != stateScheduled {
		m.EndedAt = timeOf(r.movedMs)
	}
	return m
}

// record is the reverse of [record.saved], for a valid entry. Redis adds the sequence number.
func (m *SavedMessage) record() *record {
	r := newRecord(&m.Message)
	r.state, _ = storedState(m.State)
	r.nonce, _ = m.nonce()
	r.dueMs, r.createdMs = ceilUnixMs(m.DueAt), m.CreatedAt.UnixMilli()
	r.movedMs, r.lastAttemptMs = max(msOrZero(m.NextAttemptAt), msOrZero(m.EndedAt)), msOrZero(m.LastAttemptAt)
	r.attempts, r.faults, r.lastError, r.maybeSent = m.Attempts, m.Faults, m.LastError, m.MaybeSent
	r.firstDueMs, r.rescheduled = msOrZero(m.FirstDueAt), !m.FirstDueAt.IsZero()
	r.reason, r.unknown = m.Reason, m.Unknown
	if r.isReceipt() {
		r.digest = m.Digest
	}
	return r
}

func msOrZero(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return ceilUnixMs(t)
}
