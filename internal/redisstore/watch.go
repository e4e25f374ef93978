package redisstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
)

// Hint says that a shard may have something to claim sooner than its owner knows.
type Hint struct {
	// Nodes says instead that a node has come or gone, or that a shard is free: see [Node.Heartbeat].
	Nodes bool
	Shard int
	// Topic is empty when hints may have been missed, and the owner should look for itself.
	Topic string
	At    time.Time
}

// Watch passes hints to a function that doesn't block, until ctx ends. It
// reconnects by itself. Hints can be lost, so an owner must also poll, by [Lease.Renew].
func (s *Store) Watch(ctx context.Context, receive func(Hint)) {
	byChannel := map[string]Hint{keys.Nodes(s.ns.Name): {Nodes: true}}
	for i, sh := range s.ns.Shards {
		byChannel[sh.Topics] = Hint{Shard: i}
	}
	connect.Subscribe(ctx, s.ns.Redis, slices.Sorted(maps.Keys(byChannel)), func(channel, payload string) {
		hint := byChannel[channel]
		if len(payload) > record.U48Bytes { // A time and a topic: see wake in lua/lib/due.lua.
			hint.At, hint.Topic = record.TimeOf(record.U48(payload)), payload[record.U48Bytes:]
		}
		receive(hint)
	})
}
