package relay

import (
	"errors"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// Outcome is what became of a message of the inbox.
type Outcome string

// The outcomes that are as the producer wished.
const (
	Scheduled Outcome = "scheduled"
	Duplicate Outcome = "duplicate"
	Cancelled Outcome = "cancelled"
	// Remembered is a cancel that found no message, and waits for it.
	Remembered Outcome = "remembered"
)

// The outcomes that make a reject.
const (
	Invalid  Outcome = "invalid"
	Conflict Outcome = "conflict"
	Quota    Outcome = "quota"
	TooLate  Outcome = "too_late"
	// Overtaken is a message that met a remembered cancel of its id.
	Overtaken Outcome = "overtaken"
	// Outdated is a cancel whose id has since been given to another message.
	Outdated Outcome = "outdated"
)

// Outcomes lists them all.
func Outcomes() []Outcome {
	return []Outcome{Scheduled, Duplicate, Overtaken, Cancelled, Remembered, Invalid, Conflict, Quota, TooLate, Outdated}
}

var errOutdated = errors.New("the cancel is older than the message")

// fail records an error. Only one that is known to be the request's fault makes it a reject. With any
// other it stays pending, and is tried again.
func (req *request) fail(err error) {
	req.err = err
	_, invalid := errors.AsType[*message.InvalidError](err)
	switch {
	case invalid, errors.Is(err, redisstore.ErrCorrupt):
		req.outcome = Invalid
	case errors.Is(err, message.ErrConflict), errors.Is(err, message.ErrAmbiguous):
		req.outcome = Conflict
	case errors.Is(err, message.ErrQuota): // Waiting for room would let one topic hold up all the others.
		req.outcome = Quota
	case errors.Is(err, message.ErrTooLate):
		req.outcome = TooLate
	case errors.Is(err, errOutdated):
		req.outcome = Outdated
	}
}

func (req *request) isPending() bool { return req.outcome == "" }

func (req *request) isRejected() bool { return req.err != nil && req.outcome != "" }
