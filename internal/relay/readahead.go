package relay

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// readAheadSize is the most messages that one pull asks for.
const readAheadSize = 256

// readAhead is for a relay that is stuck or overloaded. It reads the part of a queue that the group has
// yet to reach, and applies only the cancels of messages that are in Redis, so that the other due
// messages need not be held. The relay applies those cancels again when it reaches them.
type readAhead struct {
	next int64
	// unmatchedEnd is the offset after the last cancel that missed, whose message may itself be unread.
	unmatchedEnd int64
}

// read goes on from where it, or the group's saved offset, has got to. It returns only the broker's
// errors: after one of Redis's it just stops, and the next call tries again.
func (a *readAhead) read(ctx context.Context, r *Relay, queue mqgroup.Queue, saved, end int64) error {
	for a.next = max(a.next, saved); a.next < end; {
		pulled, err := r.brokers.Peek(ctx, queue, a.next, readAheadSize)
		if err != nil || pulled.Next <= a.next {
			return err
		}
		var cancels []*request
		for _, record := range pulled.Records {
			if source, err := record.Decode(queue); err == nil && source.GetProperty(propertyCancel) != "" {
				cancels = append(cancels, r.read(source))
			}
		}
		r.cancelAll(ctx, cancels, 0)
		if slices.ContainsFunc(cancels, (*request).isPending) {
			return nil
		}
		for _, req := range cancels {
			if req.outcome != Cancelled && req.outcome != Invalid {
				a.unmatchedEnd = req.source.QueueOffset + 1
			}
		}
		a.next = pulled.Next
	}
	return nil
}
