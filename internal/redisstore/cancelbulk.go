package redisstore

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/message"
)

// CancelMatching cancels one page of the messages that a query would list, each
// by the rule of [Store.Cancel]. The query must name a topic. The state scheduled also
// selects those in flight. Call it again with the result's cursor until that is empty.
// With an error, the result has what was done.
func (s View) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	var result message.BulkResult
	if query.Topic == "" {
		return result, &message.InvalidError{Field: "topic", Detail: "it is missing; a cancel by filter works on one topic"}
	}
	matches, cursor, err := s.walk(ctx, query, toCancel)
	for err == nil && len(matches) > 0 {
		matches, err = s.cancelFound(ctx, matches, options, &result)
		// What has taken a message's place must match in its own right.
		matches = slices.DeleteFunc(matches, func(f *found) bool { return !filterFor(query, toCancel).matches(f) })
	}
	if err == nil && !options.DryRun {
		err = s.confirmEarlierWrites(ctx)
	}
	if err == nil {
		result.NextCursor = cursor
	}
	return result, err
}

// cancelFound cancels and counts the messages that are still as they were read, and returns the rest as they are now.
func (s View) cancelFound(ctx context.Context, matches []*found, options message.BulkOptions, result *message.BulkResult) ([]*found, error) {
	var ops []*op
	var tried []*found
	for _, f := range matches {
		if err := checkInTime(f, options.Force); err != nil || options.DryRun {
			tally(result, false, err, options)
			continue
		}
		receipt := *f
		ops, tried = append(ops, s.cancelOp(&receipt)), append(tried, f)
	}
	err := s.run(ctx, ops)
	var claimed []*found
	var changed []ref
	for i, f := range tried {
		switch {
		case ops[i].err != nil:
		case ops[i].answer.code == codeDone:
			s.options.Observer.Cancelled(f.Topic, 1)
			tally(result, f.maybeSent || f.claimed, nil, options)
		case ops[i].answer.code == codeClaimed:
			f.claimed = true
			claimed = append(claimed, f)
		default:
			changed = append(changed, f.ref())
		}
	}
	if err != nil || len(changed) == 0 {
		return claimed, err
	}
	current, err := s.readSound(ctx, changed)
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

// confirmEarlierWrites waits until every shard is as durable as asked. A page that
// failed for want of that finds its messages gone when it is repeated, and writes nothing.
func (s *Store) confirmEarlierWrites(ctx context.Context) error {
	ops := s.onEachShard(s.scripts.confirmRecall, "", "")
	if !s.mustWait(ops[0]) {
		return nil
	}
	return s.run(ctx, ops)
}

// CancelIDs cancels the message that each id names, by itself or on the options' topic, as [Store.Cancel] does.
// It takes up to [message.MaxBatchMessages], and counts a repeated id once. One that
// can't be cancelled doesn't stop the rest. With an error, the result has what is known to be done.
func (s View) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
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
	// Concurrent calls share their scripts.
	var calls errgroup.Group
	calls.SetLimit(maxScriptItems)
	maybeSent, failures := make([]bool, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		calls.Go(func() error {
			maybeSent[i], failures[i] = s.cancelID(ctx, message.Ref{ID: id, Topic: options.Topic, AnyKey: true}, options)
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

func (s View) cancelID(ctx context.Context, target message.Ref, options message.BulkOptions) (maybeSent bool, err error) {
	if !options.DryRun {
		status, err := s.cancelOrConfirm(ctx, target, options.Force)
		return status.MaybeSent, err
	}
	f, err := s.find(ctx, target)
	switch {
	case errors.Is(err, errCancelledAhead):
		return false, nil
	case err != nil:
		return false, err
	}
	return false, checkInTime(f, options.Force)
}

// isAboutTheID tells an answer for one message from a failure of the whole call.
func isAboutTheID(err error) bool {
	return slices.ContainsFunc([]error{message.ErrTooLate, message.ErrNotFound, message.ErrAmbiguous, ErrCorrupt},
		func(kind error) bool { return errors.Is(err, kind) })
}
