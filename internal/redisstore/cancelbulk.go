package redisstore

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/redisstore/search"
	"github.com/delayd/delayd/message"
)

// CancelMatching cancels one page of the messages that a query would list.
func (v View) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	var result message.BulkResult
	if query.Topic == "" {
		return result, &message.InvalidError{Field: "topic", Detail: "it is missing; a cancel by filter works on one topic"}
	}
	matches, cursor, err := v.PageToCancel(ctx, query)
	for err == nil && len(matches) > 0 {
		matches, err = v.cancelRecords(ctx, matches, options, &result)
		// A message that has changed or been replaced since it was read must still match the query.
		matches = slices.DeleteFunc(matches, func(r *record.Snapshot) bool { return !search.MatchesToCancel(query, r) })
	}
	if err == nil && !options.DryRun {
		err = v.confirmEarlierWrites(ctx)
	}
	if err == nil {
		result.NextCursor = cursor
	}
	return result, err
}

// cancelRecords cancels and counts the messages that are still as they were read, and returns the rest as they are now.
func (s *Store) cancelRecords(ctx context.Context, matches []*record.Snapshot, options message.BulkOptions, result *message.BulkResult) ([]*record.Snapshot, error) {
	var ops []*script.Op
	var tried, claimed []*record.Snapshot
	for _, r := range matches {
		if err := checkInTime(r, options.Force); err != nil || options.DryRun {
			tally(result, false, err, options)
			continue
		}
		receipt := *r
		ops, tried = append(ops, s.cancelOp(&receipt, Stamp{})), append(tried, r)
	}
	err := s.ns.Run(ctx, ops)
	var changed []record.Ref
	for i, r := range tried {
		switch {
		case ops[i].Err != nil:
		case ops[i].Answer.Code == script.Done:
			s.options.Observer.Cancelled(r.Topic, 1)
			tally(result, r.MaybeSent || r.Claimed, nil, options)
		case ops[i].Answer.Code == script.Claimed:
			r.Claimed = true
			claimed = append(claimed, r)
		default:
			changed = append(changed, r.StoredRef())
		}
	}
	if err != nil || len(changed) == 0 {
		return claimed, err
	}
	current, err := s.ns.ReadSkippingCorrupt(ctx, changed)
	return append(claimed, current...), err
}

// tally counts a message that was found. Its refusal is nil unless it is too late.
func tally(result *message.BulkResult, maybeSent bool, refusal error, options message.BulkOptions) {
	result.Matched++
	switch {
	case refusal != nil:
		result.TooLate++
	case !options.DryRun:
		result.Cancelled++
		if maybeSent {
			result.MaybeSent++
		}
	}
}

// confirmEarlierWrites waits until every shard is as durable as asked. When a page is repeated because its
// cancels weren't durable, it finds its messages gone, and has no write of its own to wait for.
func (s *Store) confirmEarlierWrites(ctx context.Context) error {
	ops := s.ns.OnEachShard(s.scripts.isRememberedDurably, "", "") // Any read that waits will do.
	if !s.ns.MustWait(ops[0]) {
		return nil
	}
	return s.ns.Run(ctx, ops)
}

// CancelIDs cancels the message that each id names. One that fails doesn't stop the rest.
func (v View) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	var result message.BulkResult
	if err := message.ValidateIDs(ids); err != nil {
		return result, err
	}
	if options.Topic != "" {
		if err := message.ValidateTopic(options.Topic); err != nil {
			return result, err
		}
	}
	seen := map[string]bool{}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) (repeated bool) {
		repeated, seen[id] = seen[id], true
		return repeated
	})
	// Concurrent calls share their runs of a script.
	var calls errgroup.Group
	calls.SetLimit(script.MaxItems)
	maybeSent, failures := make([]bool, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		calls.Go(func() error {
			maybeSent[i], failures[i] = v.cancelID(ctx, message.Ref{ID: id, Topic: options.Topic, AnyKey: true}, options)
			if isAboutTheID(failures[i]) {
				return nil
			}
			return failures[i]
		})
	}
	err := calls.Wait()
	for i, failure := range failures {
		if failure == nil || errors.Is(failure, message.ErrTooLate) {
			tally(&result, maybeSent[i], failure, options)
		}
		if isAboutTheID(failure) {
			result.Skipped = append(result.Skipped, message.SkippedID{ID: ids[i], Err: failure})
		}
	}
	return result, err
}

func (v View) cancelID(ctx context.Context, target message.Ref, options message.BulkOptions) (maybeSent bool, err error) {
	if !options.DryRun {
		status, err := v.cancelOrConfirm(ctx, target, options.Force)
		return status.MaybeSent, err
	}
	r, err := v.find(ctx, target)
	switch {
	case errors.Is(err, errCancelledAhead):
		return false, nil
	case err != nil:
		return false, err
	}
	return false, checkInTime(r, options.Force)
}

// isAboutTheID tells an answer for one message from a failure of the whole call.
func isAboutTheID(err error) bool {
	return slices.ContainsFunc([]error{message.ErrTooLate, message.ErrNotFound, message.ErrAmbiguous, ErrCorrupt},
		func(kind error) bool { return errors.Is(err, kind) })
}
