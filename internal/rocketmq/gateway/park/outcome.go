package park

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// Outcome is what became of a message that the gateway took. Its values are a metric's labels.
type Outcome string

// The outcomes of a request that was carried out.
const (
	Parked      Outcome = "parked"
	Duplicate   Outcome = "duplicate" // a client's retry
	Cancelled   Outcome = "cancelled" // by a recall, or by DELAYD_CANCEL
	Replaced    Outcome = "replaced"
	Rescheduled Outcome = "rescheduled"
	Passed      Outcome = "passed" // to the broker, since delayd couldn't read its delay levels
)

// The outcomes of a request that was not.
const (
	Invalid     Outcome = "invalid"
	Conflict    Outcome = "conflict"
	Denied      Outcome = "denied" // as the broker would have: for its ACL, or a missing or read-only topic
	TooLate     Outcome = "too_late"
	NotFound    Outcome = "not_found"
	Quota       Outcome = "quota"
	Unavailable Outcome = "unavailable"
)

var outcomes = [...]Outcome{
	Parked, Duplicate, Cancelled, Replaced, Rescheduled, Passed, Invalid, Conflict, Denied, TooLate, NotFound, Quota, Unavailable,
}

// Outcomes lists every outcome.
func Outcomes() []Outcome { return slices.Clone(outcomes[:]) }

// IsRefusal reports whether a request was turned down for a cause that someone must fix. A cancel that
// is too late or finds nothing is neither that nor a failure: it is an ordinary race.
func (o Outcome) IsRefusal() bool { return o == Invalid || o == Conflict || o == Denied }

// IsFailure reports whether the client was told to try again.
func (o Outcome) IsFailure() bool { return o == Quota || o == Unavailable }

// code is the response code of an outcome that delayd decides. Clients retry only CodeNotAvailable.
func (o Outcome) code() int {
	switch {
	case o.IsFailure():
		return protocol.CodeNotAvailable
	case o.IsRefusal():
		return protocol.CodeIllegalMessage
	}
	return protocol.CodeIllegalOperation
}

var (
	errOverloaded    = errors.New("the gateway is overloaded, and stored nothing; try again")
	errUnknownLevels = errors.New("the broker's messageDelayLevel can't be read")
)

// malformedError is a request that can't be read, so that a retry can't help.
type malformedError struct{ error }

func (e malformedError) Unwrap() error { return e.error }

func outcomeOf(err error) Outcome {
	_, isMalformed := errors.AsType[malformedError](err)
	_, isInvalid := errors.AsType[*message.InvalidError](err)
	_, isOutOfScope := errors.AsType[*intake.ScopeError](err)
	switch {
	case errors.Is(err, errUnknownLevels):
		return Unavailable
	case isMalformed, isInvalid, isOutOfScope:
		return Invalid
	case errors.Is(err, message.ErrConflict), errors.Is(err, message.ErrAmbiguous):
		return Conflict
	case errors.Is(err, message.ErrTooLate):
		return TooLate
	case errors.Is(err, message.ErrNotFound):
		return NotFound
	case errors.Is(err, message.ErrQuota):
		return Quota
	}
	return Unavailable
}

// outcomeOfCode classifies the guard's refusal.
func outcomeOfCode(code int) Outcome {
	if code == protocol.CodeNotAvailable || code == protocol.CodeBusy {
		return Unavailable
	}
	return Denied
}

// Refusal is a request whose outcome was a refusal or a failure.
type Refusal struct {
	At            time.Time
	Outcome       Outcome
	Topic, Reason string
}

// tally keeps what operators see of the answers.
type tally struct {
	counts      [len(outcomes)]atomic.Uint64
	lastRefusal atomic.Pointer[Refusal]
	logger      *slog.Logger
	logLimit    rate.Sometimes
}

// Count returns how many messages have had the outcome. Each member of a batch counts.
func (t *tally) Count(outcome Outcome) uint64 {
	return t.counts[slices.Index(outcomes[:], outcome)].Load()
}

// LastRefusal returns the latest, or the zero Refusal if there has been none.
func (t *tally) LastRefusal() Refusal {
	if last := t.lastRefusal.Load(); last != nil {
		return *last
	}
	return Refusal{}
}

func (t *tally) count(outcome Outcome, messages int) {
	t.counts[slices.Index(outcomes[:], outcome)].Add(uint64(messages))
}
