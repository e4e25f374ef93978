package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Cancel stops a message or removes a dead letter, or fails with [message.ErrTooLate].
func (v View) Cancel(ctx context.Context, target message.Ref, options message.CancelOptions) (message.Status, error) {
	if options.Remember < 0 || options.Remember > message.MaxDelay {
		return message.Status{}, &message.InvalidError{Field: "remember", Detail: "use a duration from 0s to 100 years"}
	}
	if options.Remember == 0 || !v.mayFind(target) {
		return v.cancelOrConfirm(ctx, target, options.Force)
	}
	isUnknown := func(err error) bool { return errors.Is(err, message.ErrNotFound) || errors.Is(err, errCancelledAhead) }
	if _, err := v.cancel(ctx, target, "", options.Force); err != nil && !isUnknown(err) {
		return message.Status{}, err
	}
	if err := v.remember(ctx, target, options.Remember); err != nil {
		return message.Status{}, err
	}
	// The submit may have come between the first cancel and the remembering.
	status, err := v.cancel(ctx, target, "", options.Force)
	if isUnknown(err) {
		return cancelledAhead(target.ID), nil
	}
	return status, err
}

// CancelExactly is Cancel for the very message that an earlier lookup returned. It fails with
// [message.ErrNotFound] if another message has taken the id since.
func (v View) CancelExactly(ctx context.Context, known message.Status) (message.Status, error) {
	if known.DeliveryID == "" { // The lookup found only a remembered cancel.
		return message.Status{}, fmt.Errorf("%w: no message had the id %q", message.ErrNotFound, known.ID)
	}
	return v.cancel(ctx, known.Ref(), known.DeliveryID, false)
}

// cancelOrConfirm also succeeds if all there is of the target is a remembered cancel.
func (v View) cancelOrConfirm(ctx context.Context, target message.Ref, force bool) (message.Status, error) {
	status, err := v.cancel(ctx, target, "", force)
	if errors.Is(err, errCancelledAhead) {
		return v.confirmRemembered(ctx, target)
	}
	return status, err
}

// cancel reads the record, and has a script make it a receipt. It starts again if the record changes in
// between. Given a delivery id, it leaves any other message alone.
func (v View) cancel(ctx context.Context, target message.Ref, deliveryID string, force bool) (message.Status, error) {
	var claimedRaw string // The record that the script found claimed after it was read.
	for {
		r, err := v.find(ctx, target)
		if deliveryID != "" && (errors.Is(err, errCancelledAhead) || err == nil && r.DeliveryID() != deliveryID) {
			err = fmt.Errorf("%w: the id %q no longer names the message that was looked up", message.ErrNotFound, target.ID)
		}
		if err != nil {
			return message.Status{}, err
		}
		r.Claimed = r.Claimed || r.Raw == claimedRaw
		if err := checkInTime(r, force); err != nil {
			return message.Status{}, err
		}
		if r.State == record.Cancelled {
			return v.confirmReceipt(ctx, r)
		}

		a, err := v.ns.CoalesceOne(ctx, v.cancelOp(r, Stamp{}))
		switch {
		case err != nil:
			return message.Status{}, err
		case a.Code == script.Done:
			v.options.Observer.Cancelled(r.Topic, 1)
			return r.Status(false), nil
		case a.Code == script.Claimed:
			claimedRaw = r.Raw
		}
	}
}

// checkInTime fails with [message.ErrTooLate] unless a cancel may succeed.
func checkInTime(r *record.Snapshot, force bool) error {
	switch {
	case r.State == record.Delivered:
		return tooLate(r, "")
	case !force && r.MaybeSent && r.State == record.Cancelled:
		return tooLate(r, "; it was cancelled by force, and won't be tried again")
	case !force && (r.Claimed || r.MaybeSent):
		return tooLate(r, "; a forced cancel stops any further attempt")
	}
	return nil
}

func tooLate(r *record.Snapshot, advice string) error {
	what := "was cancelled"
	switch {
	case r.Claimed:
		what = "is being delivered"
	case r.State == record.Delivered:
		what = "was delivered"
	case r.MaybeSent:
		what = "may have been delivered by an attempt with an unknown outcome"
	}
	return fmt.Errorf("%w: message %q %s%s", message.ErrTooLate, r.ID, what, advice)
}

// cancelOp makes the record a receipt, and returns the op that stores it. Only a relayed cancel
// needs a stamp, since a receipt has the time at which it was made.
func (s *Store) cancelOp(r *record.Snapshot, asked Stamp) *script.Op {
	r.MaybeSent, r.Changed = r.MaybeSent || r.Claimed, asked
	r.Finish(record.Cancelled, s.Now().UnixMilli())
	return s.changeOp(s.scripts.cancel, r, r.Encode(), r.MaybeSent)
}

// A cancel that finds its work done writes nothing. But the earlier cancel that did the work may not be
// durable yet. So confirmReceipt and confirmRemembered read again, with a script that waits for that.

var errUndone = fmt.Errorf("%w: the message changed while its cancel was being confirmed; try again", ErrUnavailable)

func (s *Store) confirmReceipt(ctx context.Context, receipt *record.Snapshot) (message.Status, error) {
	op := s.ns.ReadOp(receipt.StoredRef())
	op.Script = s.scripts.readDurably
	if s.ns.MustWait(op) {
		a, err := s.ns.CoalesceOne(ctx, op)
		if raw, _ := namespace.RawRecord(a); err != nil || raw != receipt.Raw {
			return message.Status{}, cmp.Or(err, errUndone)
		}
	}
	return receipt.Status(false), nil
}

func (s *Store) confirmRemembered(ctx context.Context, target message.Ref) (message.Status, error) {
	if remembered, err := s.isRemembered(ctx, s.scripts.isRememberedDurably, target); !remembered {
		return message.Status{}, cmp.Or(err, errUndone)
	}
	return cancelledAhead(target.ID), nil
}
