package redisstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// errCancelledAhead says that all there is of an id is a remembered cancel.
var errCancelledAhead = errors.New("cancelled before it was submitted")

func cancelledAhead(id string) message.Status {
	return message.Status{Message: message.Message{ID: id}, State: message.Cancelled}
}

// Get returns a message or its receipt. It fails with [message.ErrNotFound] or [message.ErrAmbiguous].
func (v View) Get(ctx context.Context, target message.Ref) (message.Status, error) {
	for previous := ""; ; {
		r, err := v.find(ctx, target)
		if errors.Is(err, errCancelledAhead) {
			return cancelledAhead(target.ID), nil
		}
		if err == nil {
			err = v.ns.LoadBodies(ctx, &r.Record)
		}
		if err != nil {
			return message.Status{}, err
		}
		// If the body is gone, the message has moved on since it was read. If it hasn't, it is corrupt.
		if !r.LacksBody() || r.Raw == previous {
			return r.Status(r.Claimed), nil
		}
		previous = r.Raw
	}
}

// mayFind reports whether any topic that the target can be on is in the view's scope.
func (v View) mayFind(target message.Ref) bool {
	return target.Topic == "" && !v.scope.IsEmpty() || v.scope.Contains(target.Topic)
}

// find returns the record that a target names, by the rule of [message.Ref].
func (v View) find(ctx context.Context, target message.Ref) (*record.Snapshot, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	if v.mayFind(target) {
		l := lookup{store: v.Store, target: target, scope: v.scope}
		if err := l.run(ctx); err != nil {
			return nil, err
		}
		if r, err := l.choose(); r != nil || err != nil {
			return r, err
		}
		switch remembered, err := v.isRemembered(ctx, v.scripts.isRemembered, target); {
		case err != nil:
			return nil, err
		case remembered:
			return nil, errCancelledAhead
		}
	}
	return nil, fmt.Errorf("%w: nothing has the id %q; a delivered or cancelled message is forgotten after %.0f seconds",
		message.ErrNotFound, target.ID, v.options.Receipts.Seconds())
}
