package redisstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

const replaceAdvice = "; replace it to schedule a new delivery"

// Reschedule gives a waiting message a new due time, or sends a dead letter again.
func (v View) Reschedule(ctx context.Context, target message.Ref, due message.Due) (message.Status, error) {
	if err := due.Validate(); err != nil {
		return message.Status{}, err
	}
	for { // It starts again if the record changes between the read and the script.
		r, err := v.find(ctx, target)
		switch {
		case errors.Is(err, errCancelledAhead):
			return message.Status{}, fmt.Errorf("%w: message %q was cancelled%s", message.ErrTooLate, target.ID, replaceAdvice)
		case err != nil:
			return message.Status{}, err
		}
		if err := v.checkReschedule(r, due); err != nil {
			return message.Status{}, err
		}
		if err := v.ns.LoadBodies(ctx, &r.Record); err != nil {
			return message.Status{}, err
		}

		a, err := v.ns.CoalesceOne(ctx, v.rescheduleOp(r, due, v.stampNow()))
		switch {
		case err != nil:
			return message.Status{}, err
		case a.Code == script.Claimed:
			r.Claimed = true
			return message.Status{}, tooLate(r, replaceAdvice)
		case a.Code == script.Done:
			r.SetEnqueued(a.Now)
			return r.Status(false), nil
		}
	}
}

func (s *Store) checkReschedule(r *record.Snapshot, due message.Due) error {
	if r.IsReceipt() || r.Claimed || r.MaybeSent && r.State != record.Dead {
		return tooLate(r, replaceAdvice)
	}
	return s.quotas.CheckDelay(r.Topic, due)
}

func (s *Store) stampNow() Stamp { return Stamp{Ms: s.Now().UnixMilli()} }

func (s *Store) rescheduleOp(r *record.Snapshot, due message.Due, asked Stamp) *script.Op {
	r.Reschedule(due)
	r.Changed = asked
	return s.changeOp(s.scripts.reschedule, r, r.EnqueueArgs(r.Encode(), nil)...)
}
