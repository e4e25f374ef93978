package store

import (
	"context"
	"slices"
)

type scopeKey struct{}

// WithScope returns a context in which [Store.Get], [Store.Cancel] and
// [Store.Reschedule] know only the topics that covers accepts: the messages and
// receipts of any other are as good as absent. The check is atomic with the
// change, since a script acts only on the record that was read.
func WithScope(ctx context.Context, covers func(topic string) bool) context.Context {
	return context.WithValue(ctx, scopeKey{}, covers)
}

// readInScope is read, less the records that [WithScope] hides.
func (s *Store) readInScope(ctx context.Context, refs []ref) ([]*found, error) {
	records, err := s.read(ctx, refs)
	if covers, ok := ctx.Value(scopeKey{}).(func(string) bool); ok {
		records = slices.DeleteFunc(records, func(f *found) bool { return !covers(f.Topic) })
	}
	return records, err
}
