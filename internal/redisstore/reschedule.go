package redisstore

import (
	"context"
	"errors"

	"github.com/delayd/delayd/message"
)

// Reschedule gives a waiting message a new due time, or sends a dead letter
// again with its attempts and TTL afresh. A delay counts from now. It fails
// with [message.ErrTooLate] if the message has ended, is being sent, or waits
// after an attempt that may have sent it.
func (s View) Reschedule(ctx context.Context, target message.Ref, due message.Due) (message.Status, error) {
	const advice = "; replace it to schedule a new delivery"
	if err := due.Validate(); err != nil {
		return message.Status{}, err
	}
	for {
		f, err := s.find(ctx, target)
		switch {
		case errors.Is(err, errCancelledAhead):
			return message.Status{}, wasCancelled(target.ID, advice)
		case err != nil:
			return message.Status{}, err
		case f.isReceipt() || f.claimed || f.maybeSent && f.state != stateDead:
			return message.Status{}, tooLate(f, advice)
		}
		if err := s.checkDelay(f.Topic, due); err != nil {
			return message.Status{}, err
		}
		if err := s.loadBodies(ctx, []*record{&f.record}); err != nil {
			return message.Status{}, err
		}

		a, err := s.gatherOne(ctx, s.rescheduleOp(f, due))
		switch {
		case err != nil:
			return message.Status{}, err
		case a.code == codeClaimed:
			return message.Status{}, beingSent(f.ID, advice)
		case a.code == codeDone:
			f.stamp(a)
			return f.status(false), nil
		}
	}
}

func (s *Store) rescheduleOp(f *found, due message.Due) *op {
	f.revive()
	f.Due = due
	return s.changeOp(s.scripts.reschedule, f, f.scheduleItem(f.encode(), nil)...)
}
