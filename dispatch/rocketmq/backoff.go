package rocketmq

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

const (
	// backoffFor is how long a broker that has failed a topic is avoided, before a trial.
	backoffFor = time.Second
	// trialWait is how long other requests wait to learn how a trial ends.
	trialWait = 250 * time.Millisecond
	// forgetFailuresAfter is the gap after which two failures are no longer one run.
	forgetFailuresAfter = 5 * time.Minute
)

// backoff is a broker's failures on one topic since its last success there. It is kept by topic because
// a missing queue or permission is no fault of other topics. A trial is a request that finds out whether
// the broker has recovered.
type backoff struct {
	failureRun
	latestAt, trialAt time.Time
	// trial is non-nil while a trial from [route.admit] is under way, and is closed when that ends. tried is set
	// once there has been a trial.
	trial chan struct{}
	tried bool
}

// backoff returns nil if the broker has no recent failure. It needs r.mu.
func (r *route) backoff(b *broker) *backoff {
	if s := r.backoffs[b]; s != nil && time.Since(s.latestAt) < forgetFailuresAfter {
		return s
	}
	return nil
}

func failingFor(outage *failureRun, s *backoff) (longest time.Duration) {
	if outage != nil {
		longest = time.Since(outage.since)
	}
	if s != nil {
		longest = max(longest, s.latestAt.Sub(s.since)) // not up to now: it may have recovered since
	}
	return longest
}

// admit limits the sends to a broker whose last request may have been stored, but was not confirmed.
// Each message that it gets meanwhile is likely to be repeated, and can't be cancelled. So it gets one
// trial message at once, and then one after each backoff, until it confirms.
//
// If endTrial isn't nil, the caller sends a single message and then calls it. An error says why nothing
// may be sent.
func (r *route) admit(ctx context.Context, b *broker) (endTrial func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.backoff(b); s != nil && s.trial != nil {
		trial, left := s.trial, trialWait-time.Since(s.trialAt)
		r.mu.Unlock()
		wait.SleepUnless(ctx, left, trial)
		r.mu.Lock()
	}

	s := r.backoff(b)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s == nil || !s.latest.MaybeSent:
		return nil, nil
	case s.trial != nil || s.tried && time.Since(s.latestAt) < backoffFor:
		return nil, s.notSent()
	}
	s.trial, s.trialAt, s.tried = make(chan struct{}), time.Now(), true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(s.trial)
		s.trial = nil
	}, nil
}

// send makes one request, and starts or ends the broker's backoff by its outcome.
func (r *route) send(b *broker, request *protocol.Frame) message.Outcome {
	r.mu.Lock()
	if s := r.backoffs[b]; s != nil {
		// This request is the trial. Messages with no key keep away meanwhile, in case it hangs.
		s.trialAt = time.Now()
	}
	r.mu.Unlock()

	outcome := b.send(request)

	r.mu.Lock()
	defer r.mu.Unlock()
	if topicType, ok := sendableType(outcome); ok { // The broker is not at fault, and no key may move for this.
		r.topicType = topicType
		return outcome
	}
	if outcome.Verdict != message.Unavailable {
		delete(r.backoffs, b)
		return outcome
	}
	now := time.Now()
	s := cmp.Or(r.backoff(b), &backoff{failureRun: failureRun{since: now}})
	s.latest, s.latestAt = outcome, now
	r.backoffs[b], r.failing = s, true
	return outcome
}
