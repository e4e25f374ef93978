package intake

import (
	"context"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// reviser has the calls by which a way in changes the very revision of a message that it has looked up.
type reviser interface {
	Revision(ctx context.Context, ref message.Ref) (redisstore.Revision, error)
	CancelRevision(ctx context.Context, known redisstore.Revision, asked redisstore.Stamp) error
	RescheduleRevision(ctx context.Context, known redisstore.Revision, request redisstore.Request, asked redisstore.Stamp) error
	ReplaceRevision(ctx context.Context, known redisstore.Revision, request redisstore.Request, changed redisstore.Stamp) (message.Status, error)
	SwapNote(ctx context.Context, name, old, next string) (found string, err error)
}

// Revision returns a message or its receipt, with when it was asked for and last changed.
func (s *Scoped) Revision(ctx context.Context, ref message.Ref) (redisstore.Revision, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return redisstore.Revision{}, err
	}
	return s.store.Revision(ctx, ref)
}

// CancelRevision stops a message, unless it has changed since the lookup.
func (s *Scoped) CancelRevision(ctx context.Context, known redisstore.Revision, asked redisstore.Stamp) error {
	if err := s.CheckTopic(known.Topic); err != nil {
		return err
	}
	return s.store.CancelRevision(ctx, known, asked)
}

// RescheduleRevision gives a message a new due time, unless it has changed since the lookup.
func (s *Scoped) RescheduleRevision(ctx context.Context, known redisstore.Revision, request redisstore.Request, asked redisstore.Stamp) error {
	if err := s.CheckTopic(known.Topic); err != nil {
		return err
	}
	return s.store.RescheduleRevision(ctx, known, request, asked)
}

// ReplaceRevision stores a message in the place of a live one, unless that has changed since the lookup.
func (s *Scoped) ReplaceRevision(ctx context.Context, known redisstore.Revision, request redisstore.Request, changed redisstore.Stamp) (message.Status, error) {
	if err := s.CheckTopic(known.Topic); err != nil {
		return message.Status{}, err
	}
	s.setDefaults(&request.Message)
	traced, end := s.trace("replace", &request.Message)
	request.Message = traced
	status, err := s.store.ReplaceRevision(ctx, known, request, changed)
	if end != nil {
		end(&message.Result{Status: status, Err: err})
	}
	return status, err
}

// SwapNote writes a short-lived note about a request on a topic, if the name has the old note or none.
// It returns the one that it had.
func (s *Scoped) SwapNote(ctx context.Context, topic, name, old, next string) (found string, err error) {
	if err := s.CheckTopic(topic); err != nil {
		return "", err
	}
	return s.store.SwapNote(ctx, topic+":"+name, old, next)
}
