package intake

import (
	"context"
	"time"

	"github.com/delayd/delayd/message"
)

// Stats counts the live messages of the topics in scope.
func (s *Scoped) Stats(ctx context.Context) (message.Stats, error) {
	return s.store.Stats(ctx)
}

// Get returns a message or its receipt.
func (s *Scoped) Get(ctx context.Context, ref message.Ref) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Get(ctx, ref)
}

// List returns a page of the live messages that a query selects.
func (s *Scoped) List(ctx context.Context, query message.Query) (message.Page, error) {
	if err := s.CheckTopic(query.Topic); err != nil {
		return message.Page{}, err
	}
	return s.store.List(ctx, query)
}

// Forecast counts what falls due in each step of time, on one topic or on all in scope.
func (s *Scoped) Forecast(ctx context.Context, topic string, step time.Duration, steps int) (message.Forecast, error) {
	if err := s.CheckTopic(topic); err != nil {
		return message.Forecast{}, err
	}
	return s.store.Forecast(ctx, topic, step, steps)
}

// Reschedule gives a message a new due time.
func (s *Scoped) Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Reschedule(ctx, ref, due)
}

// Cancel stops a message. A remembered cancel with no topic covers the topics in scope.
func (s *Scoped) Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Cancel(ctx, ref, options)
}

// CancelExactly cancels the very message that a lookup returned, and not one that has taken its id since.
func (s *Scoped) CancelExactly(ctx context.Context, known message.Status) (message.Status, error) {
	if err := s.CheckTopic(known.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.CancelExactly(ctx, known)
}

// CancelIDs cancels the message that each id names.
func (s *Scoped) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.CheckTopic(options.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.store.CancelIDs(ctx, ids, options)
}

// CancelMatching cancels one page of the messages that a query selects.
func (s *Scoped) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.check("filter.topic", query.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.store.CancelMatching(ctx, query, options)
}

// CountDead counts one page of a topic's dead letters by reason.
func (s *Scoped) CountDead(ctx context.Context, topic, cursor string) (counts map[message.Reason]int, next string, err error) {
	if err := s.CheckTopic(topic); err != nil {
		return nil, "", err
	}
	return s.store.CountDead(ctx, topic, cursor)
}

// Redrive sends a topic's dead letters again, and returns their number.
func (s *Scoped) Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	if err := s.CheckTopic(topic); err != nil {
		return 0, err
	}
	return s.store.Redrive(ctx, topic, only...)
}

// Purge deletes a topic's dead letters, and returns their number.
func (s *Scoped) Purge(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	if err := s.CheckTopic(topic); err != nil {
		return 0, err
	}
	return s.store.Purge(ctx, topic, only...)
}
