// Package record is the format in which Redis holds messages and schedules: their
// encoding, checksums and compression. It does no I/O.
//
// Every later release must read what this one writes, and nodes of two releases
// run side by side during an upgrade. docs/reference/storage-format.md describes
// the format, and fields.go says how to add a field to a message.
package record

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/message"
)

// FormatVersion is the storage format that this release writes.
const FormatVersion = 2

const (
	// MaxErrorBytes is how much of an attempt's error a record keeps.
	MaxErrorBytes = 512
	// A larger body is stored apart from its record, so that only the script that stores it
	// has to copy it. This is its size before compression, so no record decodes to much more.
	maxInlineBodyBytes = 4 << 10
)

var (
	// ErrNewerFormat means that a later release wrote the data.
	ErrNewerFormat = errors.New("a newer delayd wrote this data; upgrade this node")
	// ErrCorrupt means that something other than delayd has changed a stored message.
	ErrCorrupt = errors.New("its record in redis is damaged; it becomes a dead letter when it is due")
)

// State is what a record says of itself. Whether a scheduled message is being
// delivered is not stored, since a claim would then have to rewrite every record.
type State byte

// The states. A record in one of the last two is a receipt.
const (
	Scheduled State = iota
	Dead
	Delivered
	Cancelled
)

// PublicStates has the name that users see for each [State].
var PublicStates = [...]message.State{message.Scheduled, message.Dead, message.Delivered, message.Cancelled}

// Record is a message, or the receipt that it leaves, as Redis holds it. Times are Unix milliseconds.
type Record struct {
	// Message has no Due once it is read back, and no Body while that is stored apart and not loaded.
	message.Message
	State State
	// readUnder is empty for a new record, since the script that stores one chooses its ref.
	readUnder Ref
	// class and Seq are those of the record's [Member].
	class byte
	Seq   int64

	DueMs, CreatedMs int64
	// FirstDueMs is the due time that was first asked for. It is set only if Rescheduled is.
	FirstDueMs  int64
	Rescheduled bool
	// MovedMs is the time of the next attempt after a failure, or else when the message died or ended.
	MovedMs int64
	Nonce   Nonce
	// Position is that of the relayed request that made the record, if any: see [Stamp]. Changed is
	// when it was last rescheduled, or when a relayed cancel was asked for.
	Position int64
	Changed  Stamp

	// Digest is the hash of a body that is not in the record: one stored apart, or a receipt's.
	Digest    uint64
	BodyApart bool
	// compressed is the stored form of a body in the record, kept so that a rewrite only copies it.
	compressed []byte
	// uncompressedBytes is the size of a body that is stored apart, if it is compressed there.
	uncompressedBytes uint64

	// Faults counts the failed Attempts that count towards the limit of attempts.
	Attempts, Faults int
	LastError        string
	LastAttemptMs    int64
	MaybeSent        bool
	Reason           message.Reason
	// Unknown holds the encoded fields of a later release, which a rewrite must keep.
	Unknown []byte
}

// New returns the record of a valid message. Redis adds its sequence number and times.
func New(m *message.Message) *Record {
	r := &Record{Message: *m, BodyApart: len(m.Body) > maxInlineBodyBytes}
	r.TTL = time.Duration(CeilMs(m.TTL)) * time.Millisecond
	_, _ = rand.Read(r.Nonce.Origin()) // It never fails.
	if r.BodyApart {
		r.Digest = xxhash.Sum64(m.Body)
	}
	r.seal()
	return r
}

// Move gives a record that is not stored yet another order key and queue.
func (r *Record) Move(orderKey string, queue message.Queue) {
	r.Queue = queue
	if r.OrderKey != orderKey {
		r.OrderKey = orderKey
		r.seal()
	}
}

// seal works out what a new record's header says of its message.
func (r *Record) seal() {
	r.class = classOf(RoughBytes(&r.Message)+len(r.ID)+len(r.OrderKey), r.OrderKey != "")
	r.setChecksum()
}

// Placeholder returns all that is known of a message whose record is lost. It is corrupt.
func Placeholder(topic string, m Member, nowMs int64) *Record {
	id, orderKey := m.Ref().Split()
	r := New(&message.Message{ID: id, OrderKey: orderKey, Topic: topic})
	r.readUnder, r.class, r.Seq = m.Ref(), m.class(), m.seq()
	r.DueMs, r.CreatedMs, r.Reason = nowMs, nowMs, message.ReasonCorrupt
	return r
}

// StoredRef returns the ref under which the record was read, or the plain ref of a new record.
func (r *Record) StoredRef() Ref {
	if r.readUnder != "" {
		return r.readUnder
	}
	return NewRef(r.ID, r.OrderKey)
}

// IsReceipt reports whether the message was delivered or cancelled.
func (r *Record) IsReceipt() bool { return r.State >= Delivered }

// Is reports whether the member stands for this record, and not for an earlier message with its id.
func (r *Record) Is(m Member) bool { return !r.IsReceipt() && r.Seq == m.seq() }

// LacksBody reports whether the body is stored apart, and has not been loaded or was not found.
func (r *Record) LacksBody() bool { return r.BodyApart && r.Body == nil }

// IsCorrupt reports whether sending the message would send something that nobody submitted.
// The body must have been loaded.
func (r *Record) IsCorrupt() bool {
	return r.LacksBody() || r.Reason == message.ReasonCorrupt || !r.MatchesChecksum()
}

// IsExpired reports whether the message's TTL has run out.
func (r *Record) IsExpired(nowMs int64) bool {
	return r.TTL > 0 && nowMs > r.DueMs+r.TTL.Milliseconds()
}

// Finish makes the record a receipt, which keeps only a digest of the body.
func (r *Record) Finish(final State, nowMs int64) {
	r.Digest = r.bodyDigest()
	r.State, r.MovedMs, r.Reason = final, nowMs, ""
	r.Body, r.BodyApart, r.compressed, r.uncompressedBytes = nil, false, nil, 0
}

// Bury makes the record a dead letter. Its last error then starts with the reason.
func (r *Record) Bury(reason message.Reason, nowMs int64) {
	r.State, r.MovedMs, r.Reason = Dead, nowMs, reason
	r.SetError(strings.TrimSuffix(string(reason)+": "+r.LastError, ": "))
}

// BuryCorrupt makes a corrupt record a dead letter.
func (r *Record) BuryCorrupt(nowMs int64) {
	r.LastError = "its record or body in redis was damaged or missing"
	r.Bury(message.ReasonCorrupt, nowMs)
}

// Reschedule gives a waiting message or a dead letter a new due time.
func (r *Record) Reschedule(due message.Due) {
	if !r.Rescheduled {
		r.FirstDueMs, r.Rescheduled = r.DueMs, true
	}
	if r.State == Dead {
		r.Attempts, r.Faults, r.LastError, r.LastAttemptMs = 0, 0, "", 0
	}
	// A corrupt message keeps its reason, and dies again rather than go out altered.
	if r.Reason != message.ReasonCorrupt {
		r.Reason = ""
	}
	r.State, r.MovedMs, r.Due = Scheduled, 0, due
}

// SetError keeps the start of an attempt's error.
func (r *Record) SetError(text string) {
	r.LastError = strings.ToValidUTF8(text[:min(len(text), MaxErrorBytes)], "")
}

// PublicState is the state that users see, given whether the message is in a claim.
func (r *Record) PublicState(claimed bool) message.State {
	if claimed {
		return message.Delivering
	}
	return PublicStates[r.State]
}

// Status is the record as users see it, given whether the message is in a claim.
func (r *Record) Status(claimed bool) message.Status {
	status := message.Status{
		Message:    r.Message,
		State:      r.PublicState(claimed),
		DueAt:      TimeOf(r.DueMs),
		CreatedAt:  TimeOf(r.CreatedMs),
		DeliveryID: r.DeliveryID(),
		Attempts:   r.Attempts,
		LastError:  r.LastError,
		MaybeSent:  r.MaybeSent,
	}
	status.Due = message.At(status.DueAt)
	switch {
	case status.State == message.Dead:
		status.Reason = r.Reason
	case status.State == message.Scheduled && r.MovedMs != 0:
		status.NextAttemptAt = TimeOf(r.MovedMs)
	}
	return status
}
