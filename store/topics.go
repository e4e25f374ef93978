package store

import (
	"context"

	"github.com/delayd/delayd/message"
)

// Pause stops a topic's deliveries, on every node. Once it has returned, no more
// is claimed, but what was claimed before runs its course. Submits go on, and so
// does the time of a TTL. If it fails, some shards may be paused: call it again.
func (s *Store) Pause(ctx context.Context, topic string) (message.Control, error) {
	return s.inner.Pause(ctx, topic)
}

// Resume undoes [Store.Pause], and keeps the topic's limit.
func (s *Store) Resume(ctx context.Context, topic string) (message.Control, error) {
	return s.inner.Resume(ctx, topic)
}

// Limit bounds a topic's attempts a second, over all nodes together. They are
// spread evenly, and a quiet spell saves up none. Zero removes the limit.
func (s *Store) Limit(ctx context.Context, topic string, perSecond float64) (message.Control, error) {
	return s.inner.Limit(ctx, topic, perSecond)
}

// CountDead counts a topic's dead letters by reason. It reads every one, a bounded number at a time.
func (s *Store) CountDead(ctx context.Context, topic string) (map[message.Reason]int, error) {
	total := map[message.Reason]int{}
	for cursor := ""; ; {
		counts, next, err := s.inner.CountDead(ctx, topic, cursor)
		if err != nil {
			return nil, err
		}
		for reason, count := range counts {
			total[reason] += count
		}
		if cursor = next; cursor == "" {
			return total, nil
		}
	}
}

// Redrive makes a topic's dead letters due now, in their old order, with their
// attempts and TTL afresh. They keep their delivery id and MaybeSent. Given any
// reasons, it takes only those letters. It returns how many it has moved, even with an error.
func (s *Store) Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return s.inner.Redrive(ctx, topic, only...)
}

// Purge deletes a topic's dead letters, and leaves no receipts. Given any reasons,
// it takes only those letters. It returns how many it has deleted, even with an error.
func (s *Store) Purge(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return s.inner.Purge(ctx, topic, only...)
}
