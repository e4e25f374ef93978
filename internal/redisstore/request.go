package redisstore

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/delayd/delayd/message"
)

// Request is a message, and what a relay knows of how its producer asked for it.
type Request struct {
	message.Message
	// CreatedAt, unless zero, is when it was asked for. A delay counts from then.
	CreatedAt time.Time
	// Source, unless empty, is the producer's name for the request. With
	// CreatedAt, it gives the same delivery id each time that the request is read.
	Source string
	// Anew says that it is no retry of a request with another Source. So neither
	// that one's receipt nor a remembered cancel stops it, though a live message does.
	Anew bool
}

// try is what a submit knows of a message beside its record.
type try struct {
	// due is as the caller gave it.
	due message.Due
	// isNamed is set if the caller chose the id, and hasSource if it chose the nonce.
	isNamed, hasSource, anew bool
	// succeeds is the nonce of the message whose receipt this one may take the place of.
	succeeds []byte
}

// applyTo gives the request's new record its time of creation and its nonce.
func (request *Request) applyTo(r *record) try {
	if !request.CreatedAt.IsZero() {
		r.createdMs = ceilUnixMs(request.CreatedAt)
		r.Due = message.At(time.UnixMilli(dueMsOf(request.Due, r.createdMs)))
	}
	if request.Source != "" {
		sum := sha256.Sum256([]byte(request.Source))
		copy(r.nonce[:offsetChecksum], sum[:])
	}
	return try{due: request.Due, hasSource: request.Source != "", anew: request.Anew}
}

// passes is the last argument of an item for submit.lua.
func (t *try) passes() string {
	switch {
	case t.anew:
		return "1" + string(t.succeeds)
	case t.succeeds != nil:
		return "0" + string(t.succeeds)
	}
	return ""
}

// verdict is what a submit comes to when its topic has a record under its id and order key.
type verdict uint8

const (
	// verdictStored means that the record is the submit's own: its script has run twice.
	verdictStored verdict = iota
	verdictDuplicate
	// verdictNew means that the known message has ended, and this is another.
	verdictNew
	verdictOtherPayload
	verdictOtherTime
	// verdictOutdated means that the known message was asked for later than this one, and has ended.
	verdictOutdated
)

// judge compares a new record with the known one. If the new one may follow that, the next pass says so.
func (t *try) judge(r *record, known *found, now time.Time) verdict {
	if known.nonce == r.nonce && !t.hasSource {
		return verdictStored
	}
	askedMs := cmp.Or(r.createdMs, ceilUnixMs(now))
	_, isDelay := t.due.Delay()
	samePayload := r.hasPayloadOf(&known.record)
	isRetry := samePayload && timing{askedMs, dueMsOf(t.due, askedMs)}.couldRepeat(known.firstTiming(), isDelay)
	isKnownOther := t.anew && known.isReceipt() && !bytes.Equal(known.nonce[:offsetChecksum], r.nonce[:offsetChecksum])
	switch {
	case isRetry && !isKnownOther:
		return verdictDuplicate
	case known.isReceipt() && r.createdMs != 0 && r.createdMs < known.createdMs:
		return verdictOutdated
	}
	// Even a live one may have ended by the next pass.
	t.succeeds = known.nonce[:]
	switch {
	case known.isReceipt():
		return verdictNew
	case samePayload:
		return verdictOtherTime
	}
	return verdictOtherPayload
}

// conflict returns nil for a verdict that is none.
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
