package redisstore

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Redrive makes a topic's dead letters due now: all, or those with the given reasons.
func (v View) Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return v.changeDead(ctx, topic, only, func(r *record.Snapshot) *script.Op {
		return v.rescheduleOp(r, message.After(0), v.stampNow())
	})
}

// Purge deletes a topic's dead letters: all, or those with the given reasons.
func (v View) Purge(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return v.changeDead(ctx, topic, only, func(r *record.Snapshot) *script.Op { return v.changeOp(v.scripts.purge, r) })
}

// changeDead runs an op for each of a topic's dead letters, in bounded batches, and counts those that were done.
func (v View) changeDead(ctx context.Context, topic string, only []message.Reason, opFor func(*record.Snapshot) *script.Op) (total int, err error) {
	if err := message.ValidateTopic(topic); err != nil {
		return 0, err
	}
	for _, reason := range only {
		if err := reason.Validate(); err != nil {
			return 0, err
		}
	}
	err = v.VisitDead(ctx, topic, func(letters []*record.Snapshot) error {
		var ops []*script.Op
		for _, r := range letters {
			if len(only) == 0 || slices.Contains(only, r.Reason) {
				ops = append(ops, opFor(r))
			}
		}
		done, err := v.ns.RunAndCount(ctx, ops)
		total += done
		return err
	})
	return total, err
}
