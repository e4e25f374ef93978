package message

import "time"

// Delivery is one attempt to send a message that is due.
type Delivery struct {
	Message
	DueAt time.Time
	// DeliveryID is the same for every attempt, so that a consumer can tell a repeat.
	DeliveryID string
	// Attempt counts from 1.
	Attempt int
}

// Verdict is how an attempt ended.
type Verdict uint8

// The verdicts. The zero value is Failed, so that an outcome that was left
// empty never passes for a success.
const (
	// Failed may be the message's fault. It is retried, and counts towards the limit of
	// attempts if the same endpoint accepts most other messages meanwhile.
	Failed Verdict = iota
	// Unavailable means that the destination is busy or down. It is retried,
	// and never counts towards the limit.
	Unavailable
	// Refused means that the destination will never take the message, which becomes a dead letter.
	Refused
	// Skipped means that the message was not tried.
	Skipped
	// Accepted means that the destination has the message.
	Accepted
)

// MaxRetryAfter is the longest that a destination can postpone a message with one answer.
const MaxRetryAfter = time.Hour

// Outcome is the result of one attempt.
type Outcome struct {
	Verdict Verdict
	// MaybeSent is set on a failure after which the destination may have the
	// message all the same: a time-out, say, or a cut connection.
	MaybeSent bool
	// Down is set on a failure that any message of the topic would have met,
	// such as no connection. Trying others is then pointless.
	Down bool
	// Unreachable is set, with Down, on a failure that every topic of the
	// destination would have met. The scheduler then retries one message, not one for each topic.
	Unreachable bool
	// Overloaded is set if the destination asks for fewer messages.
	Overloaded bool
	// RetryAfter is the wait that the destination asks for. It is capped at [MaxRetryAfter].
	RetryAfter time.Duration
	// Partial is set on a failure of one endpoint while the topic has another
	// that is healthy. It is no reason to hold back the topic's other messages.
	Partial bool
	// Endpoint names the broker or URL that was tried, without any secret.
	Endpoint string
	// Err is the cause of a failure. Users see it as the message's last error.
	Err error
}

// Report receives the outcome of the deliveries at the given indexes of a
// batch. It is safe for concurrent use, and doesn't block.
type Report func(outcome Outcome, indexes ...int)
