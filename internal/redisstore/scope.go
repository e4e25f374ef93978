package redisstore

import (
	"context"
	"path"
	"slices"
)

type scopeKey struct{}

// scope says which topics a caller may know of. The zero value hides none.
type scope struct {
	covers func(topic string) bool
	// patterns, if there are any, must match too.
	patterns []string
}

// WithScope returns a context in which calls by id, [Store.List] and
// [Store.Stats] know only the topics that covers accepts: the messages and
// receipts of any other are as good as absent. The check is atomic with a
// change. The topic that a call itself names is the caller's to check.
func WithScope(ctx context.Context, covers func(topic string) bool) context.Context {
	within := scopeOf(ctx)
	within.covers = covers
	return context.WithValue(ctx, scopeKey{}, within)
}

// WithTopics is [WithScope] for the topics that match one of the patterns, in
// which * stands for any run of characters. It also confines a remembered cancel
// that names no topic to those.
func WithTopics(ctx context.Context, patterns []string) context.Context {
	within := scopeOf(ctx)
	within.patterns = patterns
	return context.WithValue(ctx, scopeKey{}, within)
}

func scopeOf(ctx context.Context) scope {
	within, _ := ctx.Value(scopeKey{}).(scope)
	return within
}

func (within scope) hides(topic string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, topic) // A malformed pattern matches nothing.
		return matched
	}
	return within.covers != nil && !within.covers(topic) || len(within.patterns) > 0 && !slices.ContainsFunc(within.patterns, matches)
}

// topicsInScope is topics, less those that [WithScope] hides.
func (s *Store) topicsInScope(ctx context.Context, only string) ([][]string, error) {
	byShard, err := s.topics(ctx, only)
	for i := range byShard {
		byShard[i] = slices.DeleteFunc(slices.Clone(byShard[i]), scopeOf(ctx).hides)
	}
	return byShard, err
}
