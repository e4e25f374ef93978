package scheduler

import (
	"math/bits"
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

type history struct {
	// attempt is the number of the attempt that has just ended.
	attempt int
	// faults counts the earlier failures that were held against the message, and lastAttempt is when
	// the previous attempt ended.
	faults      int
	lastAttempt time.Time
}

// decide turns an outcome into a settlement. others says how the topic's other messages
// fare at the same endpoint, which tells a poison message from an outage.
func (p retryPolicy) decide(outcome message.Outcome, past history, others endpointStats) redisstore.Settlement {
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
	// A failure is the message's fault only if the endpoint worked between it and the one
	// before. A first failure alone could be the start of an outage.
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

// retryAfter returns 1% more than the destination asked for, since a node only estimates Redis's clock.
func retryAfter(outcome message.Outcome) time.Duration {
	asked := min(outcome.RetryAfter, message.MaxRetryAfter)
	return asked + asked/100
}

// backoff doubles a wait from first up to limit.
type backoff struct {
	first, limit time.Duration
}

// wait returns the wait after a number of failures, less up to half at random, so that messages
// that failed together don't come back together.
func (b backoff) wait(failures int) time.Duration {
	full := b.limit
	// The limit is shifted down, since shifting first up would overflow.
	if doublings := max(failures-1, 0); b.first <= b.limit>>doublings {
		full = b.first << doublings
	}
	return full - rand.N(full/2+1)
}

// endpointStats is how a topic's messages have lately fared at one broker or URL.
type endpointStats struct {
	// lastSuccess is when the latest accepted send was claimed.
	lastSuccess time.Time
	// accepted and failed have a bit for each of the latest 32 first attempts. Retries
	// are left out, so that one poison message can't make the endpoint look broken.
	accepted, failed uint32
}

func (n *endpointStats) add(accepted bool, firstAttempts int) {
	n.accepted, n.failed = n.accepted<<firstAttempts, n.failed<<firstAttempts
	if latest := uint32(1)<<firstAttempts - 1; accepted {
		n.accepted |= latest
	} else {
		n.failed |= latest
	}
}

func (n *endpointStats) mostGetThrough() bool {
	return bits.OnesCount32(n.accepted) > bits.OnesCount32(n.failed)
}
