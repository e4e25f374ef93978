package redisstore

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// The calls in this file are for the relay and the gateway, whose requests may come late, twice, or to
// two nodes at once. Each looks a message up, judges by the stamps whether its request still
// applies, and then changes that very revision of the message, or nothing.

// Stamp says when something was asked of a message.
type Stamp = record.Stamp

// ErrChanged means that the message is no longer the revision that was looked up. Nothing was done.
var ErrChanged = errors.New("the message changed after it was looked up")

// Revision is a message or a receipt as one lookup found it. It may lack its body. For a remembered
// cancel it has only the ID and State, and can't be changed.
type Revision struct {
	message.Status
	// Created is when its submit or replace was asked for. Changed is when its cancel was, or else its
	// last reschedule, and is zero if there was neither.
	Created, Changed Stamp

	stored *record.Snapshot
}

// Revision looks a message up, as [View.Get] does.
func (v View) Revision(ctx context.Context, target message.Ref) (Revision, error) {
	r, err := v.find(ctx, target)
	if errors.Is(err, errCancelledAhead) {
		return Revision{Status: cancelledAhead(target.ID)}, nil
	}
	if err != nil {
		return Revision{}, err
	}
	known := Revision{Status: r.Status(r.Claimed), Created: Stamp{Ms: r.CreatedMs}, Changed: r.Changed, stored: r}
	// A message that was passed on from an earlier delivery can have the property too, but was created later.
	if storedMs, err := strconv.ParseInt(r.Properties[PropertyStoredMs], 10, 64); err == nil && r.CreatedMs <= storedMs+1 {
		known.Created = Stamp{Ms: storedMs, Relayed: true, Position: r.Position}
	}
	if r.State == record.Cancelled && !r.Changed.Relayed {
		known.Changed = Stamp{Ms: r.MovedMs}
	}
	return known, nil
}

// snapshotOf returns a copy of a revision's record, for a change to work on.
func (v View) snapshotOf(known Revision) (*record.Snapshot, error) {
	if known.stored == nil {
		return nil, ErrChanged
	}
	return new(*known.stored), namespace.CheckScope(v.scope, known.stored.Topic)
}

// CancelRevision is [View.Cancel] for one revision.
func (v View) CancelRevision(ctx context.Context, known Revision, asked Stamp) error {
	r, err := v.snapshotOf(known)
	if err != nil {
		return err
	}
	if err := checkInTime(r, false); err != nil {
		return err
	}
	if r.State == record.Cancelled {
		_, err := v.confirmReceipt(ctx, r)
		return err
	}
	if err := v.changeRevision(ctx, known, v.cancelOp(r, asked)); err != nil {
		return err
	}
	v.options.Observer.Cancelled(r.Topic, 1)
	return nil
}

// RescheduleRevision is [View.Reschedule] for one revision. Of the request it uses Due and CreatedAt.
func (v View) RescheduleRevision(ctx context.Context, known Revision, request Request, asked Stamp) error {
	r, err := v.snapshotOf(known)
	if err != nil {
		return err
	}
	if err := cmp.Or(request.Due.Validate(), v.checkReschedule(r, request.Due)); err != nil {
		return err
	}
	due := request.Due
	if !request.CreatedAt.IsZero() {
		due = message.At(time.UnixMilli(record.DueMs(due, record.CeilUnixMs(request.CreatedAt))))
	}
	return v.changeRevision(ctx, known, v.rescheduleOp(r, due, asked))
}

// ReplaceRevision is [View.Replace] for one revision of a live message, whose topic, order key and
// queue the new message takes. That starts with changed as its [Revision.Changed].
func (v View) ReplaceRevision(ctx context.Context, known Revision, request Request, changed Stamp) (message.Status, error) {
	old, err := v.snapshotOf(known)
	if err != nil {
		return message.Status{}, err
	}
	if old.IsReceipt() {
		return message.Status{}, tooLate(old, "")
	}
	request.ID, request.Topic, request.OrderKey, request.Queue = old.ID, old.Topic, old.OrderKey, old.Queue
	r, err := v.newRecord(&request.Message)
	if err != nil {
		return message.Status{}, err
	}
	request.applyTo(r, true)
	r.Changed = changed
	enqueue := v.ns.EnqueueOp(v.scripts.replaceRevision, r)
	op := v.changeOp(v.scripts.replaceRevision, old, enqueue.Args...)
	op.SizeBytes += enqueue.SizeBytes
	if err := v.changeRevision(ctx, known, op); err != nil {
		return message.Status{}, err
	}
	r.SetEnqueued(op.Answer.Now)
	v.options.Observer.Accepted(r.Topic, 1)
	return r.Status(false), nil
}

func (s *Store) changeRevision(ctx context.Context, known Revision, op *script.Op) error {
	a, err := s.ns.CoalesceOne(ctx, op)
	switch {
	case err != nil || a.Code == script.Done:
		return err
	case a.Code == script.Claimed:
		claimed := *known.stored
		claimed.Claimed = true
		return tooLate(&claimed, "")
	}
	return ErrChanged
}

// MarkRead notes that a relay is about to apply a source's requests up to a stamp, and returns how far
// any relay had got before. A request beyond that has certainly never been applied. A source is one
// queue of an inbox. The mark never moves back, so the zero stamp only reads it. It works on a full Redis.
func (s *Store) MarkRead(ctx context.Context, source string, upTo Stamp) (before Stamp, err error) {
	first := s.ns.Shards[0]
	op := first.Op(s.scripts.markRead, "", source, upTo.Ms, upTo.Position)
	op.Keys = []string{first.ReadMarks()}
	a, err := s.ns.RunOne(ctx, op)
	if err != nil {
		return Stamp{}, err
	}
	before.Relayed = true
	a.Scan(&before.Ms, &before.Position)
	return before, nil
}
