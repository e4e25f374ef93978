package redisstore

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// Request is a message, and what the relay or the gateway knows of how its producer asked for it.
type Request struct {
	message.Message
	// CreatedAt, unless zero, is when it was asked for. A delay counts from then.
	CreatedAt time.Time
	// Source, unless empty, is the producer's name for the request. With
	// CreatedAt, it gives the same delivery id each time that the request is read.
	Source string
	// Position is the request's place in its broker's log, if that matters: see [Stamp].
	Position int64
	// Anew says that this is not a retry of a request with another Source. So neither such a request's
	// receipt nor a remembered cancel stops it, though a live message does.
	Anew bool
	// StopsAtReceipt makes another message's receipt a conflict, as a live message would be.
	StopsAtReceipt bool
}

// sourceNonce returns the nonce, less its checksum, of a request that has a Source.
func (request *Request) sourceNonce() (nonce record.Nonce) {
	sum := sha256.Sum256([]byte(request.Source))
	copy(nonce.Origin(), sum[:])
	return nonce
}

// IsSourceOf reports whether a known message came from a request with this one's Source.
func (request *Request) IsSourceOf(known message.Status) bool {
	_, theirs, ok := record.ParseDeliveryID(known.DeliveryID)
	ours := request.sourceNonce()
	return ok && bytes.Equal(ours.Origin(), theirs.Origin())
}

// intent is what a submit knows of a message beside its record.
type intent struct {
	// due is as the caller gave it.
	due message.Due
	// hasID says whether the caller chose the id, and hasSource whether the nonce comes from a Source.
	hasID, hasSource, anew bool
	// succeeds is the nonce of the message whose receipt this one may take the place of.
	succeeds []byte
	// replaces is set if the message is no retry of any other.
	replaces bool
	// stopsAtReceipt is the request's.
	stopsAtReceipt bool
	// placement is nil unless the message is ordered by its queue. Such a message may follow any
	// sibling that had ended by endedByMs, in place of the one that succeeds names.
	placement *placement
	endedByMs int64
}

func (in *intent) isAtSibling() bool { return in.placement != nil && in.placement.atSibling }

// applyTo gives the request's new record its time of creation and its nonce.
func (request *Request) applyTo(r *record.Record, hasID bool) intent {
	r.Position = request.Position
	if !request.CreatedAt.IsZero() {
		r.CreatedMs = record.CeilUnixMs(request.CreatedAt)
		r.Due = message.At(time.UnixMilli(record.DueMs(request.Due, r.CreatedMs)))
	}
	if request.Source != "" {
		nonce := request.sourceNonce()
		copy(r.Nonce.Origin(), nonce.Origin())
	}
	in := intent{due: request.Due, hasID: hasID, hasSource: request.Source != "", anew: request.Anew, stopsAtReceipt: request.StopsAtReceipt}
	if r.IsOrderedByQueue() {
		in.placement = &placement{chosen: r.Queue, wantsLookup: hasID && r.ID != r.SourceID}
	}
	return in
}

// overrides is the argument of submit.lua that lets the message past a remembered cancel or a receipt.
func (in *intent) overrides() string {
	follows := in.succeeds
	if in.placement != nil {
		follows = record.AppendU48(nil, in.endedByMs)
	}
	switch {
	case in.anew:
		return "1" + string(follows)
	case follows != nil:
		return "0" + string(follows)
	}
	return ""
}

// What follows decides whether a submit is a retry of the message that already has its
// id, topic and order key. docs/concepts/guarantees.md gives the rules, with examples.

// PropertyStoredMs is the property in which a relay says when the broker stored
// the producer's request, in Unix milliseconds.
const PropertyStoredMs = "RELAY_STORED_MS"

// retrySlackMs is how far apart two tries may put a time that the caller works out
// for each. It covers a rounding to seconds, and a try that was slow on its way.
const retrySlackMs = 2000

type verdict uint8

const (
	// verdictStored means that the known record is the submit's own: its script has run twice.
	verdictStored verdict = iota
	verdictDuplicate
	// verdictNew means that the known message has ended, and this is another.
	verdictNew
	verdictOtherPayload
	verdictOtherTime
	// verdictOutdated means that the known message was asked for later than this one, and has ended.
	verdictOutdated
)

// compare judges a new record by the known one. If the new one may follow that one,
// it notes so in the intent, for the next pass.
func (in *intent) compare(r *record.Record, known *record.Snapshot, now time.Time) verdict {
	if known.Nonce == r.Nonce && !in.hasSource {
		return verdictStored
	}
	askedMs := cmp.Or(r.CreatedMs, record.CeilUnixMs(now))
	_, isDelay := in.due.Delay()
	// A way in adds these properties afresh to each try.
	samePayload := r.SamePayload(&known.Record, tracecontext.ParentProperty, tracecontext.StateProperty, PropertyStoredMs)
	isRetry := samePayload && !in.replaces && timing{askedMs, record.DueMs(in.due, askedMs)}.couldRepeat(firstTiming(known), isDelay)
	isKnownOther := in.anew && known.IsReceipt() && !bytes.Equal(known.Nonce.Origin(), r.Nonce.Origin())
	switch {
	case isRetry && !isKnownOther:
		return verdictDuplicate
	case known.IsReceipt() && r.CreatedMs != 0 && r.CreatedMs < known.CreatedMs:
		return verdictOutdated
	case known.IsReceipt() && in.stopsAtReceipt:
		return verdictOtherPayload
	}
	in.succeeds = known.Nonce[:] // Even a live one may have ended by the next pass.
	switch {
	case known.IsReceipt():
		in.endedByMs = max(in.endedByMs, known.MovedMs)
		return verdictNew
	case samePayload:
		return verdictOtherTime
	}
	return verdictOtherPayload
}

// conflict returns the error for the verdict, or nil if it is no conflict.
func (v verdict) conflict(id string) error {
	const inUse = "%w: the id %q is in use on this topic with another %s; use a new id, or replace the message (PUT)"
	switch v {
	case verdictOtherPayload:
		return fmt.Errorf(inUse, message.ErrConflict, id, "payload, tag, keys, properties, flag or ttl")
	case verdictOtherTime:
		return fmt.Errorf(inUse, message.ErrConflict, id, "time")
	case verdictOutdated:
		return fmt.Errorf("%w: a message that was asked for later has had the id %q on this topic; use a new id", message.ErrConflict, id)
	default:
		return nil
	}
}

// timing is when a message was asked for, and the due time that was asked for.
type timing struct{ askedMs, dueMs int64 }

func (t timing) delayMs() int64 { return t.dueMs - t.askedMs }

// firstTiming is that of the submit that made the record, however it was rescheduled since.
func firstTiming(r *record.Snapshot) timing {
	if r.Rescheduled {
		return timing{r.CreatedMs, r.FirstDueMs}
	}
	return timing{r.CreatedMs, r.DueMs}
}

// couldRepeat reports whether one caller could have asked for both timings, in two tries.
// isDelay says whether t was given as a delay, or else as an instant.
func (t timing) couldRepeat(first timing, isDelay bool) bool {
	if t.askedMs < first.askedMs {
		t, first = first, t // A relay can read a retry before the first try.
	}
	laterMs, longerMs := t.dueMs-first.dueMs, t.delayMs()-first.delayMs()
	switch {
	case laterMs == 0:
		return true
	case isDelay:
		// The same delay, or what is left until the same deadline.
		return longerMs == 0 || longerMs < 0 && t.askedMs < first.dueMs && isWithinSlack(laterMs)
	default:
		// The caller's clock plus the same delay.
		return laterMs > 0 && first.delayMs() >= -retrySlackMs && isWithinSlack(longerMs)
	}
}

func isWithinSlack(ms int64) bool { return -retrySlackMs <= ms && ms <= retrySlackMs }
