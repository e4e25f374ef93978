package relay

import (
	"errors"
	"slices"
	"time"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Status is the relay as one node sees it. Every node watches the inbox, but only the one that reads it
// counts outcomes.
type Status struct {
	Inbox, Rejects, Group string
	// Reading is set on the node that reads the inbox. The others stand by.
	Reading bool
	// Holding is set while the due messages of the relay's topics wait for it.
	Holding bool
	// Unread counts the inbox's messages beyond the group's saved offsets.
	Unread int64
	// Lag is how long this node has seen the oldest of them wait. It is zero if there are none.
	Lag time.Duration
	// InboxMissing is set while the inbox topic doesn't exist, as before a producer's first send.
	InboxMissing bool
	// Problem is why the inbox can't be read, or its messages can't be applied, with the fix if one is
	// known. It is empty if there is none.
	Problem string

	// Accepted and Rejected count the outcomes since this node started. [Relay.Count] has each.
	Accepted, Rejected uint64
	// LastReject is zero until there is one.
	LastReject Reject
}

// Reject describes a message that the relay has rejected.
type Reject struct {
	At      time.Time
	Outcome Outcome
	// Reason gives the cause and the fix.
	Reason string
	// MessageID is RocketMQ's, and KeptIn is the topic that has the copy.
	MessageID, KeptIn string
}

// Status makes no request.
func (r *Relay) Status() Status {
	s := Status{Inbox: r.settings.Inbox, Rejects: r.settings.Rejects, Group: r.settings.Group, Holding: r.Holding()}
	for outcome, count := range r.counts {
		if outcome.IsReject() {
			s.Rejected += count.Load()
		} else {
			s.Accepted += count.Load()
		}
	}
	if last := r.lastReject.Load(); last != nil {
		s.LastReject = *last
	}

	var watchErr error
	s.Unread, s.Lag, watchErr = r.hold.backlog(time.Now())
	s.InboxMissing = errors.Is(watchErr, remoting.ErrNoTopic)
	member := r.member.Status()
	s.Reading = slices.ContainsFunc(member.Queues, func(q consumerdelay.QueueStatus) bool { return q.Topic == s.Inbox })
	switch {
	case s.InboxMissing:
	case member.Cause == consumerdelay.Unreachable, member.Cause == consumerdelay.Failing, member.Cause == consumerdelay.Stuck:
		s.Problem = member.Detail
	case watchErr != nil:
		s.Problem = watchErr.Error()
	case member.Cause == consumerdelay.NotStarted && len(member.Warnings) > 0:
		s.Problem = member.Warnings[0]
	}
	return s
}
