package rocketmq

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

const (
	// restFor is how long a broker that has failed a topic is passed over, before one more request tries it.
	restFor = time.Second
	// trialPatience is how long other requests wait to learn how a trial ends.
	trialPatience = 250 * time.Millisecond
	// setbackMemory is the gap after which two failures are no longer one run.
	setbackMemory = 5 * time.Minute
)

// setback is a broker's failures on one topic since its last success there. It
// is kept by topic because a missing queue or permission is no fault of others.
type setback struct {
	trouble
	latestAt, trialAt time.Time
	// trial is open while a message that [route.admit] let through is under way. tried says that there has been one.
	trial chan struct{}
	tried bool
}

func (r *route) setback(b *broker) *setback {
	if s := r.setbacks[b]; s != nil && time.Since(s.latestAt) < setbackMemory {
		return s
	}
	return nil
}

func failingFor(outage *trouble, s *setback) (longest time.Duration) {
	if outage != nil {
		longest = time.Since(outage.since)
	}
	if s != nil {
		longest = max(longest, s.latestAt.Sub(s.since)) // It may have been well ever since.
	}
	return longest
}

// admit guards a broker whose last request may have been stored, but was not confirmed.
// Each message that it gets meanwhile is likely to be repeated, and can't be
// cancelled. So it gets one at once, and then one after each rest, until it confirms.
//
// If endTrial isn't nil, the caller sends a single message and then calls it.
// An error says why nothing may be sent.
func (r *route) admit(ctx context.Context, b *broker) (endTrial func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.setback(b); s != nil && s.trial != nil {
		trial, patience := s.trial, trialPatience-time.Since(s.trialAt)
		r.mu.Unlock()
		select {
		case <-trial:
		case <-time.After(patience):
		case <-ctx.Done():
		}
		r.mu.Lock()
	}

	s := r.setback(b)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s == nil || !s.latest.MaybeSent:
		return nil, nil
	case s.trial != nil || s.tried && time.Since(s.latestAt) < restFor:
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

// send makes one request, and remembers how it went.
func (r *route) send(b *broker, request *protocol.Frame) message.Outcome {
	r.mu.Lock()
	if s := r.setbacks[b]; s != nil {
		// This request is the trial. Messages with no key keep away meanwhile, in case it hangs.
		s.trialAt = time.Now()
	}
	r.mu.Unlock()

	outcome := b.send(request)

	r.mu.Lock()
	defer r.mu.Unlock()
	if outcome.Verdict != message.Unavailable {
		delete(r.setbacks, b)
		return outcome
	}
	now := time.Now()
	s := cmp.Or(r.setback(b), &setback{trouble: trouble{since: now}})
	s.latest, s.latestAt = outcome, now
	r.setbacks[b], r.troubled = s, true
	return outcome
}
