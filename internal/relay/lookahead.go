package relay

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// lookaheadSize is the most messages that one pull asks for.
const lookaheadSize = 256

// lookahead reads what a relay that is stuck or overloaded has yet to reach in a queue, and applies
// the cancels of stored messages, so that the others can go. The relay applies them again in their turn.
type lookahead struct {
	next int64
	// unmatchedEnd is past the last cancel whose message may itself be unread.
	unmatchedEnd int64
}

// read goes on from where it, or the group, has got to. An error is the broker's: one of Redis's only stops it short.
func (l *lookahead) read(ctx context.Context, r *Relay, queue mqgroup.Queue, saved, end int64) error {
	for l.next = max(l.next, saved); l.next < end; {
		pulled, err := r.brokers.Peek(ctx, queue, l.next, lookaheadSize)
		if err != nil || pulled.Next <= l.next {
			return err
		}
		var cancels []*request
		for _, record := range pulled.Records {
			if source, err := record.Decode(queue); err == nil && source.GetProperty(propertyCancel) != "" {
				cancels = append(cancels, r.read(source))
			}
		}
		r.cancelAll(ctx, cancels, 0)
		if slices.ContainsFunc(cancels, (*request).mustWait) {
			return nil
		}
		for _, req := range cancels {
			if req.outcome != Cancelled && req.outcome != Invalid {
				l.unmatchedEnd = req.source.QueueOffset + 1
			}
		}
		l.next = pulled.Next
	}
	return nil
}
