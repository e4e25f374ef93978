// Package redisstore is all that touches Redis. Package store is the part of it
// that users may rely on, and says what those calls promise.
//
// A namespace is split into shards. Each has a sorted set a topic, scored by
// due time, and every change to a message is one Lua script on one shard.
// The scheduler takes a [Lease] on each shard, and claims what is due.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/message"
)

// The defaults of [Options].
const (
	DefaultNamespace = "delayd"
	DefaultShards    = 16
	DefaultReceipts  = 10 * time.Minute
)

// MaxShards is the most shards that a namespace can have.
const MaxShards = 256

const (
	formatVersion = 2
	// A replayed submit knows by the receipt that its first run was delivered.
	minReceipts = time.Second
)

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// Namespace starts every key, so that several deployments can share a Redis.
	Namespace string
	// Shards is fixed when a namespace is first opened, from 1 to 256. Zero
	// means the stored number, or [DefaultShards] for a new namespace.
	Shards int
	// Receipts is how long a delivered or cancelled message is remembered,
	// and so how late a duplicate is still caught. It is at least a second.
	Receipts time.Duration
	// DeadRetention is how long dead letters are kept. Zero keeps them until someone acts.
	DeadRetention time.Duration
	// Durability is what Redis must have done with a write before it counts.
	Durability Durability
	// Quota, if set, returns a topic's bounds. A submit past them fails with [message.ErrQuota].
	Quota func(topic string) Quota
	// MaxTopics bounds the topics that have a live message. It is as approximate as a [Quota].
	MaxTopics int
	// Check, if set, may refuse a valid message at submit, for a reason that
	// only its destination knows. Its error is returned as it is.
	Check func(*message.Message) error
	// PageWork is about how many messages a page passes over in search of those that match. Only tests set it.
	PageWork int
	// Observer, if set, hears of what the store does.
	Observer Observer
	// Logger, if set, is told when Redis loses a replica or goes back in time.
	Logger *slog.Logger
}

func (o *Options) validate() error {
	switch {
	case !namespacePattern.MatchString(o.Namespace):
		return fmt.Errorf("namespace %q: use 1 to 64 ASCII letters, digits and _ . -", o.Namespace)
	case o.Shards < 0 || o.Shards > MaxShards:
		return fmt.Errorf("shards: %d is out of range; use 1 to %d", o.Shards, MaxShards)
	case o.Receipts < minReceipts:
		return fmt.Errorf("receipts: %s is too short to catch a repeated submit; use %s or more", o.Receipts, minReceipts)
	case o.MaxTopics < 0:
		return errors.New("max topics: it is negative; use 1 or more")
	case o.DeadRetention < 0:
		return errors.New("dead retention: it is negative; use 0 to keep dead letters until someone acts")
	}
	return o.Durability.validate()
}

// Store is one namespace in Redis. It is safe for concurrent use, and
// concurrent calls share round trips.
type Store struct {
	client  redis.UniversalClient
	options Options
	shards  []*shard
	scripts *scripts
	// spansShards is set if one script may have the keys of several shards.
	spansShards      bool
	compressor       compressor
	clock            clock
	usage            usage
	probes, recounts singleflight.Group
	// Reads have a queue apart from the writes that wait to be durable.
	queue, durableQueue queue
	// wideCalls has a token for each that is under way.
	wideCalls chan struct{}
	safety    safety
}

// Open returns the namespace's store, and creates the namespace if it is new.
// It upgrades one of an earlier format, and fails if the format is a later one or
// the number of shards is not the expected one. The caller still owns the client.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	s, err := openAsIs(ctx, client, options)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// openAsIs changes nothing in a namespace that exists.
func openAsIs(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	options.Namespace = cmp.Or(options.Namespace, DefaultNamespace)
	options.Receipts = cmp.Or(options.Receipts, DefaultReceipts)
	options.MaxTopics = cmp.Or(options.MaxTopics, DefaultMaxTopics)
	options.Observer = cmp.Or[Observer](options.Observer, unobserved{})
	options.PageWork = cmp.Or(options.PageWork, defaultPageWork)
	if err := options.validate(); err != nil {
		return nil, err
	}
	kind, err := vetServer(ctx, client, options)
	if err != nil {
		return nil, err
	}
	onKvrocks := kind == kindKvrocks
	if onKvrocks {
		client = transacting{client}
	}
	mark, err := agreeOnFormat(ctx, client, options)
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, options: options, shards: newShards(options.Namespace, mark.shards), scripts: newScripts(options, onKvrocks)}
	s.usage.topics, s.wideCalls = map[string]*topicUsage{}, make(chan struct{}, maxWideCalls)
	if s.compressor, err = newCompressor(); err != nil {
		return nil, err
	}
	// This sets the clock, and shows now if scripts are forbidden.
	if _, err := s.runOne(ctx, s.countOp(s.shards[0], "")); err != nil {
		return nil, err
	}
	if s.spansShards, err = s.canSpanShards(ctx); err != nil {
		return nil, err
	}
	if s.spansShards {
		s.findOnAllShards()
		s.shareRemembered()
	}
	s.startSafety(ctx, kind)
	return s, nil
}

// Shards returns the number of shards.
func (s *Store) Shards() int {
	return len(s.shards)
}

// Now estimates Redis's clock from its latest replies. It errs towards the past.
func (s *Store) Now() time.Time {
	return s.clock.now()
}

// Ping reports whether Redis would take a message now, as durably as asked. It
// fails with [ErrUnavailable] or [ErrFull]. Of a Cluster, one master is enough:
// every node sees the same ones, so turning this node away would help nobody.
func (s *Store) Ping(ctx context.Context) error {
	ops := s.onEachShard(s.scripts.ping, "", 0)
	if err := s.gather(ctx, ops...); err != nil {
		return err
	}
	if slices.ContainsFunc(ops, func(o *op) bool { return o.err == nil }) {
		return nil
	}
	return firstError(ops)
}

// onEachShard returns the same item for every shard.
func (s *Store) onEachShard(script *script, topic string, args ...any) []*op {
	ops := make([]*op, len(s.shards))
	for i, sh := range s.shards {
		ops[i] = &op{script: script, shard: sh, topic: topic, args: args}
	}
	return ops
}
