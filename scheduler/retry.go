package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// retryPolicy decides what becomes of a message after an attempt.
type retryPolicy struct {
	maxFaults int
	backoff   backoff
}

// history is a message's past, up to and including the attempt that has just ended.
type history struct {
	attempt int
	// faults and lastAttempt are those of the attempts before.
	faults      int
	lastAttempt time.Time
}

// decide judges a message beside the topic's others at the same endpoint.
func (p retryPolicy) decide(outcome message.Outcome, past history, others neighbours) redisstore.Settlement {
	switch outcome.Verdict {
	case message.Accepted:
		return redisstore.Settlement{Action: redisstore.Ack}
	case message.Skipped:
		return redisstore.Settlement{Action: redisstore.Release}
	case message.Failed, message.Unavailable, message.Refused:
	}

	s := redisstore.Settlement{Action: redisstore.Retry, MaybeSent: outcome.MaybeSent, Error: "the send failed"}
	if outcome.Err != nil {
		s.Error = outcome.Err.Error()
	}
	// The endpoint worked between two failures of this message. After one
	// failure alone, nobody can tell a poison message from the start of an outage.
	s.Fault = outcome.Verdict == message.Failed && others.mostGetThrough() &&
		!past.lastAttempt.IsZero() && others.lastSuccess.After(past.lastAttempt)
	switch {
	case outcome.Verdict == message.Refused:
		s.Action, s.Reason = redisstore.Bury, message.ReasonRefused
	case s.Fault && past.faults+1 >= p.maxFaults:
		s.Action, s.Reason = redisstore.Bury, message.ReasonExhausted
	default:
		s.Delay = max(p.backoff.wait(past.attempt), retryAfter(outcome))
	}
	return s
}

// retryAfter is a little longer than the destination asked for, since a node only estimates Redis's clock.
func retryAfter(outcome message.Outcome) time.Duration {
	asked := min(outcome.RetryAfter, message.MaxRetryAfter)
	return asked + asked/100
}

// backoff doubles a wait from first up to limit.
type backoff struct {
	first, limit time.Duration
}

// wait returns the wait after so many failures, less up to half at random, so
// that messages that failed together don't come back together.
func (b backoff) wait(failures int) time.Duration {
	full := b.limit
	// The limit is shifted down, since shifting first up would overflow.
	if doublings := max(failures-1, 0); b.first <= b.limit>>doublings {
		full = b.first << doublings
	}
	return full - rand.N(full/2+1)
}
