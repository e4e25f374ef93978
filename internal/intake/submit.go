package intake

import (
	"cmp"
	"context"
	"slices"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// Submit stores new messages, and answers each in its place. One that is refused doesn't stop the
// rest. To save a copy, it sets the default room in the caller's slice.
func (s *Scoped) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return submit(ctx, s, s.store.Submit, messages, func(m *message.Message) *message.Message { return m })
}

// SubmitRequests is [Scoped.Submit] for a way in that knows when and by whom each message was sent.
func (s *Scoped) SubmitRequests(ctx context.Context, requests ...redisstore.Request) []message.Result {
	return submit(ctx, s, s.store.SubmitRequests, requests, func(r *redisstore.Request) *message.Message { return &r.Message })
}

// CheckAll stores nothing, and returns the error that would keep any of the messages out now, whatever
// their ids. It is for a way in that must take a batch whole or not at all. It sets the default room.
func (s *Scoped) CheckAll(ctx context.Context, messages ...message.Message) error {
	for i := range messages {
		if err := s.CheckTopic(messages[i].Topic); err != nil {
			return err
		}
		s.setDefaults(&messages[i])
	}
	return s.store.CheckAll(ctx, messages...)
}

// storeFunc stores a batch of messages, or of requests that each hold one.
type storeFunc[T any] func(context.Context, ...T) []message.Result

// submit refuses what is outside the scope, and accepts the rest.
func submit[T any](ctx context.Context, s *Scoped, store storeFunc[T], batch []T, messageOf func(*T) *message.Message) []message.Result {
	inScope := true
	for i := range batch {
		inScope = inScope && s.CheckTopic(messageOf(&batch[i]).Topic) == nil
	}
	if inScope { // The usual case, which needs no copy.
		return accept(ctx, s, store, batch, messageOf)
	}
	results := make([]message.Result, len(batch))
	var allowed []T
	var places []int
	for i := range batch {
		m := messageOf(&batch[i])
		results[i].ID, results[i].Err = m.ID, s.CheckTopic(m.Topic)
		if results[i].Err == nil {
			allowed, places = append(allowed, batch[i]), append(places, i)
		}
	}
	for n, result := range accept(ctx, s, store, allowed, messageOf) {
		results[places[n]] = result
	}
	return results
}

// accept stores a batch, with its defaults, and with a span for each message that is traced.
func accept[T any](ctx context.Context, s *Scoped, store storeFunc[T], batch []T, messageOf func(*T) *message.Message) []message.Result {
	var endSpans []func(*message.Result)
	for i := range batch {
		m := messageOf(&batch[i])
		s.setDefaults(m)
		if traced, end := s.trace("schedule", m); end != nil {
			if endSpans == nil {
				// A caller that retries must not find this attempt's trace context in its messages.
				endSpans, batch = make([]func(*message.Result), len(batch)), slices.Clone(batch)
			}
			endSpans[i], *messageOf(&batch[i]) = end, traced
		}
	}
	results := store(ctx, batch...)
	for i, end := range endSpans {
		if end != nil {
			end(&results[i])
		}
	}
	return results
}

// Replace stores a message in the place of the one with its id, topic and order key, if there is one.
func (s *Scoped) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := s.CheckTopic(m.Topic); err != nil {
		return status, false, err
	}
	s.setDefaults(&m)
	m, end := s.trace("replace", &m)
	status, created, err = s.store.Replace(ctx, m)
	if end != nil {
		end(&message.Result{Status: status, Err: err})
	}
	return status, created, err
}

func (s *Scoped) setDefaults(m *message.Message) {
	m.Room = cmp.Or(m.Room, s.options.Room)
}

func (s *Scoped) trace(operation string, m *message.Message) (message.Message, func(*message.Result)) {
	if s.options.Tracer == nil {
		return *m, nil
	}
	return s.options.Tracer.Accept(operation, *m)
}
