package store

import (
	"log/slog"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// Namespace starts every key, so that several deployments can share a Redis.
	// It is "delayd" by default.
	Namespace string
	// Shards is fixed when a namespace is first opened, from 1 to 256. Zero
	// means the stored number, or 16 for a new namespace.
	Shards int
	// Receipts is how long a delivered or cancelled message is remembered, and so
	// how late a duplicate is still caught: at least a second, and 10 minutes by default.
	Receipts time.Duration
	// DeadRetention is how long dead letters are kept. Zero keeps them until someone acts.
	DeadRetention time.Duration
	// Durability is what Redis must have done with a write before it counts.
	// By default, the write must survive the death of any one process.
	Durability Durability
	// Quota, if set, returns a topic's bounds. A submit past them fails with [message.ErrQuota].
	Quota func(topic string) Quota
	// MaxTopics bounds the topics that have a live message, to 10,000 by
	// default. It is as approximate as a [Quota].
	MaxTopics int
	// Check, if set, may refuse a valid message at submit, for a reason that
	// only its destination knows. Its error is returned as it is.
	Check func(*message.Message) error
	// Logger, if set, is told when Redis loses a replica or goes back to older data.
	Logger *slog.Logger
}

// Durability is what Redis must have done with a write before the store relies
// on it: before it answers a submit, cancel or other change, and before it hands
// out a claim.
//
// The zero value is the server's `--durability auto`. A write must be in the
// master's append-only file, if it has one, and on every replica. When a replica
// is lost, calls fail until it is certain that the master is still the master,
// and then go on without it. Under Sentinel, make the client with [Connect], so
// that the store can ask all the sentinels.
//
// If Redis hasn't done it within two seconds, the call fails with
// [ErrUnavailable], though the change may stand.
type Durability struct {
	// Memory takes the master's word, which a crash or a failover can undo.
	Memory bool
	// Replicas is how many replicas must have the write, however many there are.
	Replicas int
	// Fsync asks that the master, and those replicas, have it on disk. That
	// needs Redis 7.2 or Valkey, with appendonly on.
	Fsync bool
}

// Quota bounds what one topic may store. A zero field sets no bound.
type Quota struct {
	// MaxWaiting is how many scheduled messages it may have. Each store counts
	// for itself between recounts, so several can pass it by a second's submits.
	MaxWaiting int
	// MaxDelay is how far ahead a message may be due.
	MaxDelay time.Duration
}

func (o Options) inner() redisstore.Options {
	inner := redisstore.Options{
		Namespace: o.Namespace, Shards: o.Shards, Receipts: o.Receipts, DeadRetention: o.DeadRetention,
		Durability: redisstore.Durability(o.Durability), MaxTopics: o.MaxTopics, Check: o.Check, Logger: o.Logger,
	}
	if o.Quota != nil {
		inner.Quota = func(topic string) redisstore.Quota { return redisstore.Quota(o.Quota(topic)) }
	}
	return inner
}
