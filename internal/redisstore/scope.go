package redisstore

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/intake/topicset"
)

// View is a store as one caller may see it. It has the calls that look messages
// and schedules up, so none of those can be made without a scope. The messages,
// receipts and schedules of other topics are as good as absent.
type View struct {
	*Store
	scope topicset.Set
}

// Within returns the view of the topics in scope. A topic that a call itself
// names, such as that of a submit, is the caller's to check.
func (s *Store) Within(scope topicset.Set) View { return View{s, scope} }

// topicsInScope is [Store.topics], less those outside the scope.
func (s View) topicsInScope(ctx context.Context, only string) ([][]string, error) {
	byShard, err := s.topics(ctx, only)
	for i := range byShard {
		byShard[i] = slices.DeleteFunc(slices.Clone(byShard[i]), func(topic string) bool { return !s.scope.Contains(topic) })
	}
	return byShard, err
}
