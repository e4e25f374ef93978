package redisstore

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/message"
)

const (
	// A larger body is stored apart from its record, so that no script but the
	// one that stores it has to copy it. This is its size before compression,
	// so that no record decodes to much more.
	maxInlineBodyBytes = 4 << 10
	maxErrorBytes      = 512
	nonceBytes         = 10
	// maxRecordBytes is about the most that a record's body, keys and properties come to.
	maxRecordBytes = 32 << 10
)

// state is what a record says of itself. Whether a scheduled message is being
// delivered is not stored: a claim would have to rewrite every record.
type state byte

const (
	stateScheduled state = iota
	stateDead
	stateDelivered
	stateCancelled
)

// record is a message or a receipt as Redis holds it. Times are Unix milliseconds.
type record struct {
	// Message has no Due, and no Body while that is stored apart and not yet loaded.
	message.Message
	// place is the ref under which it was read. Redis chooses that of a new record.
	place     ref
	state     state
	class     byte
	seq       int64
	dueMs     int64
	createdMs int64
	// firstDueMs is the due time that was first asked for, once it has been rescheduled.
	firstDueMs  int64
	rescheduled bool
	// movedMs is the time of the next attempt after a failure, or else when it died or ended.
	movedMs int64
	// nonce and createdMs make the delivery id. It ends in a checksum: see seal.
	nonce [nonceBytes]byte

	// digest stands for a body that is not in the record.
	digest    uint64
	bodyApart bool
	// packed is a compressed body in the record, kept so that a rewrite only copies it.
	packed []byte
	// unpackedBytes is the size of a body that is stored apart, if it is compressed there.
	unpackedBytes uint64

	attempts      int
	faults        int
	lastError     string
	lastAttemptMs int64
	maybeSent     bool
	reason        message.Reason
	// unknown holds the fields of a later release, which a rewrite must keep.
	unknown []byte
}

// newRecord returns the record of a valid message. Redis adds its sequence number and times.
func newRecord(m *message.Message) *record {
	r := &record{Message: *m, bodyApart: len(m.Body) > maxInlineBodyBytes}
	r.TTL = time.Duration(ceilMs(m.TTL)) * time.Millisecond
	_, _ = rand.Read(r.nonce[:offsetChecksum]) // It never fails.
	if r.bodyApart {
		r.digest = xxhash.Sum64(m.Body)
	}
	size := len(m.Body) + len(m.ID) + len(m.OrderKey) + len(m.Keys)*message.MaxKeyBytes
	for name, value := range m.Properties {
		size += len(name) + len(value)
	}
	r.class = classOf(size, m.OrderKey != "")
	r.seal()
	return r
}

// ref is the plain one for a new record.
func (r *record) ref() ref {
	if r.place != "" {
		return r.place
	}
	return newRef(r.ID, r.OrderKey)
}

func (r *record) isReceipt() bool {
	return r.state >= stateDelivered
}

// is reports whether the member stands for this record, and not for an earlier message with its id.
func (r *record) is(m member) bool {
	return !r.isReceipt() && r.seq == m.seq()
}

func (r *record) bodyDigest() uint64 {
	if r.bodyApart || r.isReceipt() {
		return r.digest
	}
	return xxhash.Sum64(r.Body)
}

func (r *record) expired(nowMs int64) bool {
	return r.TTL > 0 && nowMs > r.dueMs+r.TTL.Milliseconds()
}

func (r *record) deliveryID() string {
	const digits = "0123456789ABCDEF" // encoding/hex has only lower case, and a second pass shows in a drain's profile.
	var text [2 * (u48Bytes + nonceBytes)]byte
	for i, b := range append(appendU48(make([]byte, 0, u48Bytes+nonceBytes), r.createdMs), r.nonce[:]...) {
		text[2*i], text[2*i+1] = digits[b>>4], digits[b&0xf]
	}
	return string(text[:])
}

// finish makes the record a receipt.
func (r *record) finish(final state, nowMs int64) {
	r.digest = r.bodyDigest()
	r.state, r.movedMs, r.reason = final, nowMs, ""
	r.Body, r.bodyApart, r.packed, r.unpackedBytes = nil, false, nil, 0
}

// bury makes the record a dead letter. Its last error starts with the reason.
func (r *record) bury(reason message.Reason, nowMs int64) {
	r.state, r.movedMs, r.reason = stateDead, nowMs, reason
	r.setError(strings.TrimSuffix(string(reason)+": "+r.lastError, ": "))
}

// revive makes a waiting message or a dead letter ready for a new due time.
func (r *record) revive() {
	if !r.rescheduled {
		r.firstDueMs, r.rescheduled = r.dueMs, true
	}
	if r.state == stateDead {
		r.attempts, r.faults, r.lastError, r.lastAttemptMs = 0, 0, "", 0
	}
	// A damaged message keeps its reason, and dies again rather than go out altered.
	if r.reason != message.ReasonCorrupt {
		r.reason = ""
	}
	r.state, r.movedMs = stateScheduled, 0
}

func (r *record) setError(text string) {
	r.lastError = strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "")
}

func (r *record) publicState(claimed bool) message.State {
	if claimed {
		return message.Delivering
	}
	return [...]message.State{message.Scheduled, message.Dead, message.Delivered, message.Cancelled}[r.state]
}

func (r *record) status(claimed bool) message.Status {
	status := message.Status{
		Message:    r.Message,
		State:      r.publicState(claimed),
		DueAt:      timeOf(r.dueMs),
		CreatedAt:  timeOf(r.createdMs),
		DeliveryID: r.deliveryID(),
		Attempts:   r.attempts,
		LastError:  r.lastError,
		MaybeSent:  r.maybeSent,
	}
	status.Due = message.At(status.DueAt)
	switch {
	case status.State == message.Dead:
		status.Reason = r.reason
	case status.State == message.Scheduled && r.movedMs != 0:
		status.NextAttemptAt = timeOf(r.movedMs)
	}
	return status
}
