package relay

import (
	"errors"
	"slices"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// Outcome is what became of a message of the inbox.
type Outcome string

// The outcomes of a request that was accepted.
const (
	Scheduled   Outcome = "scheduled"
	Cancelled   Outcome = "cancelled"
	Replaced    Outcome = "replaced"
	Rescheduled Outcome = "rescheduled"
	Duplicate   Outcome = "duplicate"
	// Remembered is a cancel that found no message, and waits for it.
	Remembered Outcome = "remembered"
	// Superseded is a request whose effect a later one has overwritten already.
	Superseded Outcome = "superseded"
)

// The outcomes of a request that is rejected, and so copied to the rejects topic.
const (
	Invalid  Outcome = "invalid"
	Conflict Outcome = "conflict"
	Quota    Outcome = "quota"
	TooLate  Outcome = "too_late"
	// NotFound is a reschedule of an unknown id.
	NotFound Outcome = "not_found"
	// Overtaken is a message that met a remembered cancel of its id.
	Overtaken Outcome = "overtaken"
	// Outdated is a change to a message that is newer than it, or that another way in has changed since.
	Outdated Outcome = "outdated"
)

var (
	acceptedOutcomes = []Outcome{Scheduled, Cancelled, Replaced, Rescheduled, Duplicate, Remembered, Superseded}
	rejectOutcomes   = []Outcome{Invalid, Conflict, Quota, TooLate, NotFound, Overtaken, Outdated}
)

// Outcomes lists them all.
func Outcomes() []Outcome { return slices.Concat(acceptedOutcomes, rejectOutcomes) }

// IsReject reports whether a message with this outcome was not carried out, and is kept as a reject.
func (o Outcome) IsReject() bool { return slices.Contains(rejectOutcomes, o) }

// rejection is the relay's own reason to reject a request, as opposed to the store's.
type rejection struct {
	outcome Outcome
	reason  string
}

func (r *rejection) Error() string { return r.reason }

// fail records an error. Only one that is known to be the request's fault makes it a reject. With any
// other it stays pending, and is tried again.
func (req *request) fail(err error) {
	req.err = err
	rejected, isRejection := errors.AsType[*rejection](err)
	_, isInvalid := errors.AsType[*message.InvalidError](err)
	switch {
	case isRejection:
		req.outcome = rejected.outcome
	case isInvalid, errors.Is(err, redisstore.ErrCorrupt):
		req.outcome = Invalid
	case errors.Is(err, message.ErrConflict), errors.Is(err, message.ErrAmbiguous):
		req.outcome = Conflict
	case errors.Is(err, message.ErrQuota): // Waiting for room would let one topic hold up all the others.
		req.outcome = Quota
	case errors.Is(err, message.ErrTooLate):
		req.outcome = TooLate
	case errors.Is(err, message.ErrNotFound):
		req.outcome = NotFound
	}
}

func (req *request) isPending() bool { return req.outcome == "" }

func (req *request) isRejected() bool { return req.outcome.IsReject() }
