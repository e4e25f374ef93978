package store

import (
	"context"

	"github.com/delayd/delayd/message"
)

// Submit validates and stores messages, at most [message.MaxBatchMessages], and
// answers each in its place. One that fails doesn't stop the rest.
//
// One that could be a retry of what its topic has under its id and order key is a
// duplicate, and stores nothing: it has the same payload, and the time that was first
// asked for. Any other is [message.ErrConflict] while that message is live, and a
// new message once it has ended.
//
// A result always has the message's id, even with an error, so a submit whose
// outcome is unknown can be repeated safely.
func (s *Store) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return s.inner.Submit(ctx, messages...)
}

// Get returns a message or its receipt. It fails with [message.ErrNotFound] or
// [message.ErrAmbiguous].
func (s *Store) Get(ctx context.Context, target message.Ref) (message.Status, error) {
	return s.inner.Get(ctx, target)
}

// Replace stores a message in the place of whatever has its id, topic and order key, and reports
// whether no live message had them. If the old message is being delivered, that attempt runs its
// course and is not retried. The new message stays on the old one's Queue, unless it has an order
// key and a queue of its own.
func (s *Store) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	return s.inner.Replace(ctx, m)
}

// Reschedule gives a waiting message a new due time, or sends a dead letter again
// with its attempts and TTL afresh. A delay counts from now. It fails with
// [message.ErrTooLate] if the message has ended, is being sent, or waits after an
// attempt that may have sent it.
func (s *Store) Reschedule(ctx context.Context, target message.Ref, due message.Due) (message.Status, error) {
	return s.inner.Reschedule(ctx, target, due)
}

// Cancel stops a message or removes a dead letter. If it succeeds without
// MaybeSent, no destination has accepted the message, and none will. It fails
// with [message.ErrTooLate] if the message is being sent, was sent, or may have been.
func (s *Store) Cancel(ctx context.Context, target message.Ref, options message.CancelOptions) (message.Status, error) {
	return s.inner.Cancel(ctx, target, options)
}

// CancelIDs cancels the message that each id names, by itself or on the options' topic, as
// [Store.Cancel] does. It takes up to [message.MaxBatchMessages], and counts a repeated id once. One that
// can't be cancelled doesn't stop the rest. With an error, the result has what is known to be done.
func (s *Store) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	return s.inner.CancelIDs(ctx, ids, options)
}

// CancelMatching cancels one page of the messages that a query would list, each
// by the rule of [Store.Cancel]. The query must name a topic, and its state scheduled also
// selects those in flight. Call it again with the result's cursor until that is empty.
// With an error, the result has what was done.
func (s *Store) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	return s.inner.CancelMatching(ctx, query, options)
}

// List returns a page of the live messages that a query selects. Those being
// delivered come first, then those that wait for a retry or behind their order
// key, and then the rest by due time. A message that moves between pages may be
// missed or seen twice. A page's work grows with the number of topics, never
// with the backlog, so one may be empty without being the last.
func (s *Store) List(ctx context.Context, query message.Query) (message.Page, error) {
	return s.inner.List(ctx, query)
}

// Stats counts the live messages. Its work grows with the number of topics, never with the backlog.
func (s *Store) Stats(ctx context.Context) (message.Stats, error) {
	return s.inner.Stats(ctx)
}
