package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/message"
)

const (
	// clockMargin is how far a broker's clock may be behind Redis's, when a request's age is judged.
	clockMargin = time.Second
	// maxChangeTries bounds the tries on a message that keeps changing. The request then stays pending.
	maxChangeTries = 8
)

// target is a change, and what a lookup of its id has found.
type target struct {
	*request
	known redisstore.Revision
	// lookupErr is [message.ErrNotFound] if nothing has the id.
	lookupErr error
}

// changeFunc applies a change to what was found, or fails with [redisstore.ErrChanged] if that is stale.
type changeFunc func(context.Context, *target) (Outcome, error)

// changeAll applies changes that have different ids, and sets each one's outcome or error.
func (r *Relay) changeAll(ctx context.Context, changes []*request, apply changeFunc) {
	targets := make([]*target, len(changes))
	for i, req := range changes {
		targets[i] = &target{request: req}
	}
	lookUp := func(t *target) { t.known, t.lookupErr = r.intake.Revision(ctx, t.ref) }
	concurrently(targets, lookUp)
	concurrently(sequences(targets), func(sequence []*target) {
		for _, t := range sequence {
			outcome, err := t.try(ctx, apply)
			for try := 1; try < maxChangeTries && errors.Is(err, redisstore.ErrChanged); try++ {
				lookUp(t)
				outcome, err = t.try(ctx, apply)
			}
			if err != nil {
				t.fail(err)
			} else {
				t.outcome = outcome
			}
		}
	})
}

func (t *target) try(ctx context.Context, apply changeFunc) (Outcome, error) {
	if t.lookupErr != nil && !errors.Is(t.lookupErr, message.ErrNotFound) {
		return "", t.lookupErr
	}
	return apply(ctx, t)
}

// sequences groups the changes that give messages of one order key the same due time. Those must be
// applied one after another, since they are delivered in that order. Any other is a group by itself.
func sequences(targets []*target) (groups [][]*target) {
	type slot struct {
		orderKey string
		dueMs    int64
	}
	shared := map[slot][]*target{}
	for _, t := range targets {
		if key := cmp.Or(t.ref.OrderKey, t.known.OrderKey); key != "" && t.action != instruction.Cancel {
			at := slot{key, t.dueMs()}
			shared[at] = append(shared[at], t)
		} else {
			groups = append(groups, []*target{t})
		}
	}
	return slices.AppendSeq(groups, maps.Values(shared))
}

// change applies a change in its turn.
func (r *Relay) change(ctx context.Context, t *target) (Outcome, error) {
	switch {
	case t.action == instruction.Replace:
		return r.replace(ctx, t)
	case t.action == instruction.Reschedule:
		return r.reschedule(ctx, t)
	case t.isFound():
		return r.cancel(ctx, t)
	}
	status, err := r.intake.Cancel(ctx, t.ref, message.CancelOptions{Remember: r.settings.Remember})
	if isRememberedCancel(status) {
		return Remembered, err
	}
	return Cancelled, err // Its message has come since the lookup.
}

// isFound reports whether the lookup found a message or a receipt.
func (t *target) isFound() bool { return t.lookupErr == nil && !isRememberedCancel(t.known.Status) }

// isRememberedCancel reports whether a status stands for a cancel that found no message.
func isRememberedCancel(status message.Status) bool { return status.Topic == "" }

// cancel leaves alone a message that it can't have meant, as when it is read again after its id was reused.
func (r *Relay) cancel(ctx context.Context, t *target) (Outcome, error) {
	if t.known.State != message.Cancelled && t.isBefore(t.known.Created) {
		return "", t.outdated()
	}
	return Cancelled, r.intake.CancelRevision(ctx, t.known, t.stamp)
}

func (r *Relay) reschedule(ctx context.Context, t *target) (Outcome, error) {
	switch {
	case t.lookupErr != nil:
		return "", t.lookupErr
	case !t.isFound():
		return "", fmt.Errorf("%w: message %q was cancelled; replace it to schedule a new delivery", message.ErrTooLate, t.ref.ID)
	case t.known.Changed == t.stamp && t.mayBeRepeat:
		return Duplicate, nil
	case t.known.Changed == t.stamp: // A node that read ahead has applied it.
		return Rescheduled, nil
	case t.isBefore(t.known.Created):
		return t.yieldTo(t.known.Created)
	case t.isBefore(t.known.Changed):
		return t.yieldTo(t.known.Changed)
	}
	return Rescheduled, r.intake.RescheduleRevision(ctx, t.known, t.asked, t.stamp)
}

func (r *Relay) replace(ctx context.Context, t *target) (Outcome, error) {
	if outcome, err := t.checkReplace(); outcome != "" || err != nil {
		return outcome, err
	}
	// A producer's retry of a replace that is being delivered must not be delivered too. A submit can tell.
	mayHaveGone := t.known.State == message.Delivering || t.known.MaybeSent
	if !t.known.State.Live() || mayHaveGone && t.asked.IsSourceOf(t.known.Status) {
		result := r.intake.SubmitRequests(ctx, t.replacement())[0]
		isInTheWay := errors.Is(result.Err, message.ErrConflict) && result.State.Live()
		switch {
		case isInTheWay && result.DeliveryID != t.known.DeliveryID:
			return "", redisstore.ErrChanged
		case result.Duplicate:
			return Duplicate, nil
		case !isInTheWay:
			return Replaced, result.Err
		}
	}
	replacement, changed := t.replacement(), stamp{}
	if t.isBefore(t.known.Changed) { // A later reschedule has been applied first, and its time stands.
		replacement.Due, changed = message.At(t.known.DueAt), t.known.Changed
	}
	_, err := r.intake.ReplaceRevision(ctx, t.known, replacement, changed)
	return Replaced, err
}

// checkReplace returns an outcome or an error if a replace must not be applied.
func (t *target) checkReplace() (Outcome, error) {
	switch {
	case t.lookupErr == nil && !t.isFound() && t.mayBeRepeat:
		// It may have been applied and then cancelled, so long ago that only the remembered cancel is left.
		return "", t.overtaken()
	case t.known.Created == t.stamp:
		return Duplicate, nil
	case t.isBefore(t.known.Created):
		return t.yieldTo(t.known.Created)
	case t.known.State == message.Cancelled && t.isBefore(t.known.Changed):
		return t.yieldTo(t.known.Changed)
	}
	return "", nil
}

// replacement is the message of a replace. It takes the order key and the queue of the message that it
// replaces, which its producer may not know: the gateway gives them to a message that names no key.
func (t *target) replacement() redisstore.Request {
	request := t.asked
	request.Anew = true
	if t.isFound() {
		request.OrderKey, request.Queue = t.known.OrderKey, t.known.Queue
	}
	return request
}

// isBefore reports whether the request was stored before something else was asked for. If that came
// through the inbox too, both times are the broker's. Otherwise a broker's slow clock gets the benefit
// of the doubt, unless the request may have been applied before: it must not undo what followed it.
func (req *request) isBefore(other stamp) bool {
	switch {
	case other.Relayed:
		return req.stamp.Compare(other) < 0
	case req.mayBeRepeat:
		return req.stamp.Ms < other.Ms
	}
	return req.stamp.Ms+clockMargin.Milliseconds() < other.Ms
}

// yieldTo ends a change that a later request has overwritten. That is no fault, unless only a comparison
// of two clocks says so, and the change has never been applied.
func (t *target) yieldTo(later stamp) (Outcome, error) {
	if later.Relayed || t.mayBeRepeat {
		return Superseded, nil
	}
	return "", t.outdated()
}

func (req *request) outdated() error {
	return &rejection{Outdated, fmt.Sprintf("the %s is older than the message that now has the id %q, or than its last change, "+
		"so that is left alone; send a new %[1]s if it is meant", req.action, req.ref.ID)}
}
