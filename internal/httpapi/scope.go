package httpapi

import (
	"context"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

// messageStore is the part of [Store] whose calls don't name their topic in the path.
type messageStore interface {
	Submit(ctx context.Context, messages ...message.Message) []message.Result
	Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error)
	Get(ctx context.Context, ref message.Ref) (message.Status, error)
	Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error)
	Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error)
	CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error)
	CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error)
	List(ctx context.Context, query message.Query) (message.Page, error)
	Stats(ctx context.Context) (message.Stats, error)
}

// storeFor returns the store as the caller may see it.
func (s *server) storeFor(c *caller) messageStore {
	return scopedStore{s.store, s.store.Within(c.scope), c}
}

// schedulesFor returns the schedules as the caller may see them.
func (s *server) schedulesFor(c *caller) *cron.Table {
	return cron.New(s.store.Within(c.scope), cron.Options{})
}

// scopedStore shows and changes only the caller's topics. It embeds nothing, so
// that a new call can't be added without its check.
type scopedStore struct {
	whole  Store
	view   redisstore.View
	caller *caller
}

func (s scopedStore) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	if s.caller.CoversAll() {
		return s.whole.Submit(ctx, messages...)
	}
	allowed, refusals := make([]message.Message, 0, len(messages)), make([]error, len(messages))
	for i, m := range messages {
		if refusals[i] = s.caller.checkTopic(m.Topic); refusals[i] == nil {
			allowed = append(allowed, m)
		}
	}
	return wire.Interleave(s.whole.Submit(ctx, allowed...), refusals)
}

func (s scopedStore) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := s.caller.checkTopic(m.Topic); err != nil {
		return status, false, err
	}
	return s.whole.Replace(ctx, m)
}

func (s scopedStore) Get(ctx context.Context, ref message.Ref) (message.Status, error) {
	if err := s.caller.checkTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.view.Get(ctx, ref)
}

func (s scopedStore) Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error) {
	if err := s.caller.checkTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.view.Reschedule(ctx, ref, due)
}

func (s scopedStore) Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error) {
	if options.Remember != 0 && ref.Topic == "" && !s.caller.CoversAll() {
		return message.Status{}, forbidden("a remembered cancel with no topic stops its id on every topic; " +
			"give the topic, or use a token that covers every topic")
	}
	if err := s.caller.checkTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.view.Cancel(ctx, ref, options)
}

func (s scopedStore) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.caller.checkTopic(options.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.view.CancelIDs(ctx, ids, options)
}

func (s scopedStore) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.caller.checkTopicIn("filter.topic", query.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.view.CancelMatching(ctx, query, options)
}

func (s scopedStore) Stats(ctx context.Context) (message.Stats, error) {
	return s.view.Stats(ctx)
}

func (s scopedStore) List(ctx context.Context, query message.Query) (message.Page, error) {
	if query.Topic != "" {
		if err := s.caller.checkTopic(query.Topic); err != nil {
			return message.Page{}, err
		}
	}
	return s.view.List(ctx, query)
}
