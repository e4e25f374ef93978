package redisstore

import (
	"bytes"
	"crypto/sha256"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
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
	// hasID and hasSource say whether the caller chose the id, and the nonce.
	hasID, hasSource, anew bool
	// succeeds is the nonce of the message whose receipt this one may take the place of.
	succeeds []byte
}

// applyTo gives the request's new record its time of creation and its nonce.
func (request *Request) applyTo(r *record.Record, hasID bool) intent {
	if !request.CreatedAt.IsZero() {
		r.CreatedMs = record.CeilUnixMs(request.CreatedAt)
		r.Due = message.At(time.UnixMilli(record.DueMs(request.Due, r.CreatedMs)))
	}
	if request.Source != "" {
		nonce := request.sourceNonce()
		copy(r.Nonce.Origin(), nonce.Origin())
	}
	return intent{due: request.Due, hasID: hasID, hasSource: request.Source != "", anew: request.Anew}
}

// overrides is the argument of submit.lua that lets the message past a remembered cancel or a receipt.
func (in *intent) overrides() string {
	switch {
	case in.anew:
		return "1" + string(in.succeeds)
	case in.succeeds != nil:
		return "0" + string(in.succeeds)
	}
	return ""
}
