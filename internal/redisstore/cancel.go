package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/delayd/delayd/message"
)

// Cancel stops a message or removes a dead letter. If it succeeds without
// MaybeSent, no destination has accepted the message, and none will. It fails
// with [message.ErrTooLate] if the message is being sent, was sent, or may have been.
func (s View) Cancel(ctx context.Context, target message.Ref, options message.CancelOptions) (message.Status, error) {
	if options.Remember < 0 || options.Remember > message.MaxDelay {
		return message.Status{}, &message.InvalidError{Field: "remember", Detail: "use a duration from 0s to 100 years"}
	}
	if options.Remember == 0 {
		return s.cancelOrConfirm(ctx, target, options.Force)
	}
	isUnknown := func(err error) bool { return errors.Is(err, message.ErrNotFound) || errors.Is(err, errCancelledAhead) }
	if _, err := s.cancel(ctx, target, options.Force); err != nil && !isUnknown(err) {
		return message.Status{}, err
	}
	if err := s.remember(ctx, target, s.countedFromTick(target.ID, options.Remember)); err != nil {
		return message.Status{}, err
	}
	// The submit may have come just before the shards knew.
	status, err := s.cancel(ctx, target, options.Force)
	if isUnknown(err) {
		return cancelledAhead(target.ID), nil
	}
	return status, err
}

// cancelOrConfirm also succeeds if all there is of the target is a remembered cancel.
func (s View) cancelOrConfirm(ctx context.Context, target message.Ref, force bool) (message.Status, error) {
	status, err := s.cancel(ctx, target, force)
	if errors.Is(err, errCancelledAhead) {
		return s.confirmAhead(ctx, target)
	}
	return status, err
}

func (s View) cancel(ctx context.Context, target message.Ref, force bool) (message.Status, error) {
	var claimedSince string // The record that the script found claimed after it was read.
	for {
		f, err := s.find(ctx, target)
		if err != nil {
			return message.Status{}, err
		}
		f.claimed = f.claimed || f.stored == claimedSince
		if err := checkInTime(f, force); err != nil {
			return message.Status{}, err
		}
		if f.state == stateCancelled {
			return s.confirmReceipt(ctx, f)
		}

		a, err := s.gatherOne(ctx, s.cancelOp(f))
		if err != nil {
			return message.Status{}, err
		}
		if a.code == codeDone {
			s.options.Observer.Cancelled(f.Topic, 1)
			return f.status(false), nil
		}
		if a.code == codeClaimed {
			claimedSince = f.stored
		}
	}
}

// checkInTime fails with [message.ErrTooLate] unless a cancel may succeed.
func checkInTime(f *found, force bool) error {
	switch {
	case f.state == stateDelivered:
		return tooLate(f, "")
	case !force && f.maybeSent && f.state == stateCancelled:
		return tooLate(f, "; it was cancelled by force, and won't be tried again")
	case !force && (f.claimed || f.maybeSent):
		return tooLate(f, "; a forced cancel stops any further attempt")
	}
	return nil
}

// cancelOp makes the record a receipt, and returns the item that stores it.
func (s *Store) cancelOp(f *found) *op {
	f.maybeSent = f.maybeSent || f.claimed
	f.finish(stateCancelled, s.Now().UnixMilli())
	return s.changeOp(s.scripts.cancel, f, f.encode(), f.maybeSent)
}

// A cancel that finds its work done writes nothing, but the earlier one may
// have failed for want of durability. So it reads again, and waits for that.

var errUndone = fmt.Errorf("%w: the message changed while its cancel was being confirmed; try again", ErrUnavailable)

func (s *Store) confirmReceipt(ctx context.Context, receipt *found) (message.Status, error) {
	o := s.readOp(receipt.ref())
	if o.script = s.scripts.confirmRead; s.mustWait(o) {
		a, err := s.gatherOne(ctx, o)
		if err != nil {
			return message.Status{}, err
		}
		if !slices.Contains(a.texts, receipt.stored) {
			return message.Status{}, errUndone
		}
	}
	return receipt.status(false), nil
}

func (s *Store) confirmAhead(ctx context.Context, target message.Ref) (message.Status, error) {
	switch remembered, err := s.isRemembered(ctx, s.scripts.confirmRecall, target); {
	case err != nil:
		return message.Status{}, err
	case !remembered:
		return message.Status{}, errUndone
	}
	return cancelledAhead(target.ID), nil
}

func tooLate(f *found, advice string) error {
	switch {
	case f.claimed:
		return beingSent(f.ID, advice)
	case f.state == stateDelivered:
		return fmt.Errorf("%w: message %q was delivered%s", message.ErrTooLate, f.ID, advice)
	case f.maybeSent:
		return fmt.Errorf("%w: message %q may have been delivered by an attempt with an unknown outcome%s",
			message.ErrTooLate, f.ID, advice)
	}
	return wasCancelled(f.ID, advice)
}

func beingSent(id, advice string) error {
	return fmt.Errorf("%w: message %q is being delivered%s", message.ErrTooLate, id, advice)
}

func wasCancelled(id, advice string) error {
	return fmt.Errorf("%w: message %q was cancelled%s", message.ErrTooLate, id, advice)
}
