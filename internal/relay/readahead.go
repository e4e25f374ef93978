package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/message"
)

// readAheadSize is the most messages that one pull asks for.
const readAheadSize = 256

// readAhead is for a relay that is stuck or overloaded. It reads the part of a queue that the group has
// yet to reach, and applies only the changes to messages that are in Redis, so that the other due
// messages need not be held. The relay applies those changes again when it reaches them.
type readAhead struct {
	next int64
	// unmatchedEnd is the offset after the last change whose message may itself be unread.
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
		changes, applied := r.applyAhead(ctx, queue, pulled.Records)
		if !applied {
			return nil
		}
		for _, req := range changes {
			// A replace counts as unmatched, since its own message is unread, and the next change may be to that.
			if req.action == instruction.Replace || !slices.Contains([]Outcome{Cancelled, Rescheduled, Duplicate, Superseded, Invalid}, req.outcome) {
				a.unmatchedEnd = req.source.QueueOffset + 1
			}
		}
		a.next = pulled.Next
	}
	return nil
}

// applyAhead returns the changes among some records, and whether each has an outcome. Those outcomes
// are not counted, and make no rejects.
func (r *Relay) applyAhead(ctx context.Context, queue mqgroup.Queue, records []mqgroup.Record) (changes []*request, applied bool) {
	readUpTo, err := r.options.Redis.MarkRead(ctx, markName(queue), stamp{})
	if err != nil {
		return nil, false
	}
	for _, record := range records {
		if source, err := record.Decode(queue); err == nil && instruction.MayChange(&source.Message) {
			if req := r.read(source, readUpTo); req.isChange() {
				changes = append(changes, req)
			}
		}
	}
	for _, s := range plan(changes) {
		r.changeAll(ctx, s.changes, r.changeAhead)
		if slices.ContainsFunc(s.changes, (*request).isPending) {
			return nil, false
		}
	}
	return changes, true
}

// changeAhead applies as much of a change as keeps its message from going out at the old time. It adds
// nothing to Redis, which may be full.
func (r *Relay) changeAhead(ctx context.Context, t *target) (Outcome, error) {
	switch {
	case !t.isFound():
		return NotFound, nil
	case t.action == instruction.Cancel:
		return r.cancel(ctx, t)
	case t.action == instruction.Reschedule:
		return r.reschedule(ctx, t)
	}
	// Of a replace, only the old message is cancelled. The relay stores the new one in its turn.
	if outcome, err := t.checkReplace(); outcome != "" || err != nil {
		return outcome, err
	}
	// The quota of waiting messages doesn't count, since the old message leaves its place to the new.
	if err := r.intake.CheckAll(ctx, t.replacement().Message); err != nil && !errors.Is(err, message.ErrQuota) {
		return "", err
	}
	return Cancelled, r.intake.CancelRevision(ctx, t.known, t.stamp)
}
