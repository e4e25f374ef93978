package message

import "time"

// State is where an accepted message stands.
type State string

// The states of a message. Delivered and Cancelled are receipts: they have no
// body, and are forgotten after a retention.
const (
	Scheduled  State = "scheduled"
	Delivering State = "delivering"
	Delivered  State = "delivered"
	Cancelled  State = "cancelled"
	Dead       State = "dead"
)

// Live reports whether a message in this state is still stored whole.
func (s State) Live() bool {
	return s == Scheduled || s == Delivering || s == Dead
}

// Reason says why a message is a dead letter.
type Reason string

// The reasons for a dead letter.
const (
	// ReasonRefused means that the destination will never take the message.
	ReasonRefused Reason = "refused"
	// ReasonExhausted means that it kept failing while others got through.
	ReasonExhausted Reason = "max_attempts"
	// ReasonExpired means that its TTL ran out.
	ReasonExpired Reason = "expired"
	// ReasonCorrupt means that its stored record was unreadable or missing.
	ReasonCorrupt Reason = "corrupt"
)

// Validate returns an [*InvalidError] unless r is one of the reasons.
func (r Reason) Validate() error {
	switch r {
	case ReasonRefused, ReasonExhausted, ReasonExpired, ReasonCorrupt:
		return nil
	}
	return invalid("reason", "%.32q is not why any message dies; use refused, max_attempts, expired or corrupt", r)
}

// Status is an accepted message and what has happened to it. Its times are by
// the clock of the Redis that holds it. A remembered cancel of an id that was
// never submitted has only ID and State.
type Status struct {
	Message
	State     State
	DueAt     time.Time
	CreatedAt time.Time
	// DeliveryID is 32 hex digits, new for each acceptance and the same for
	// each repeat, so consumers deduplicate on it.
	DeliveryID string
	Attempts   int
	LastError  string
	// NextAttemptAt is set while the message waits for a retry.
	NextAttemptAt time.Time
	// MaybeSent is set once the outcome of any attempt is unknown.
	MaybeSent bool
	// Reason is set on a dead letter.
	Reason Reason
}

// Result answers the submission of one message.
type Result struct {
	Status
	// Duplicate is set when the submit repeats an earlier one, or met a remembered
	// cancel. Nothing was stored, and Status is what was known.
	Duplicate bool
	// Err says why the message was not accepted, or that this is unknown.
	Err error
}

// CancelOptions widen what a cancel covers.
type CancelOptions struct {
	// Force stops the retries of a message that may have been sent.
	Force bool
	// Remember, unless zero, is how long a later submission of the id, with any
	// order key, counts as cancelled: on the topic of the [Ref], or on every topic
	// if that has none. It is for a cancel that may overtake its submit.
	Remember time.Duration
}

// Counts are the numbers of live messages.
type Counts struct {
	Scheduled int
	// Due counts those of Scheduled whose due time has passed, even if they
	// wait for a retry or behind their order key.
	Due        int
	Delivering int
	Dead       int
}

// Stats are the counts of a namespace, in total and for each topic that has a live message.
type Stats struct {
	Counts
	Topics map[string]Counts
	// Controls has the topics that are paused or limited, with messages or without.
	Controls map[string]Control
	// OldestDue has the earliest due time of each topic whose Due is not zero. Among
	// thousands that wait for retries, it may miss the earliest and give a later one.
	OldestDue map[string]time.Time
}
