package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// Hint says that a shard may have something to claim sooner than its owner knows.
type Hint struct {
	// Nodes says instead that a node has come or gone, or that a shard is free: see [Node.Census].
	Nodes bool
	Shard int
	// Topic is empty when hints may have been missed, and the owner should look for itself.
	Topic string
	At    time.Time
}

// Watch passes hints to a function that doesn't block, until ctx ends. It
// reconnects by itself. Hints can be lost, so an owner must also poll, by [Lease.Renew].
func (s *Store) Watch(ctx context.Context, receive func(Hint)) {
	hints := map[string]Hint{nodesKey(s.options.Namespace): {Nodes: true}}
	for i, sh := range s.shards {
		hints[sh.topics()] = Hint{Shard: i}
	}
	subscription := s.client.Subscribe(ctx, slices.Sorted(maps.Keys(hints))...)
	stop := context.AfterFunc(ctx, func() { _ = subscription.Close() })
	defer stop()
	for event := range subscription.ChannelWithSubscriptions() {
		switch event := event.(type) {
		case *redis.Subscription:
			receive(hints[event.Channel])
		case *redis.Message:
			hint := hints[event.Channel]
			if text := event.Payload; len(text) > u48Bytes {
				hint.Topic, hint.At = text[u48Bytes:], timeOf(u48(text))
			}
			receive(hint)
		}
	}
}
