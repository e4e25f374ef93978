// Package redisstore keeps messages in Redis, and makes every change to them. Package store
// is the part of it that users may rely on.
//
// A namespace is split into shards. Each has a sorted set for each topic, scored by due time, and
// every change to a message is one Lua script on one shard. Producers submit and cancel through a
// [View]. The scheduler takes a [Lease] on each shard, claims a [Batch] of what is due, and settles it.
//
// The packages below it, from the bottom up:
//
//	record      the stored format of messages and schedules
//	connect     clients for Redis URLs
//	durability  waiting for replicas and disks
//	script      running scripts in few round trips
//	lua         the scripts
//	keys        the names of keys, and which shard has a message
//	namespace   one open namespace, which all of the following share
//	quota       bounds on topics
//	search      listings, stats and the forecast
//	schedules   recurring schedules
//	export      export and import
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/quota"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/redisstore/search"
)

// ErrNoNamespace means that Redis doesn't have the namespace.
var ErrNoNamespace = errors.New("redis has no such namespace")

// Store is one namespace in Redis, with the calls that are a node's or an operator's. Callers reach
// messages and schedules through [Store.Within]. It is safe for concurrent use, and concurrent
// calls share round trips.
type Store struct {
	schedules.Ticker

	options   Options
	ns        *namespace.Client
	scripts   *scripts
	quotas    *quota.Tracker
	search    *search.Engine
	schedules *schedules.Table
}

// Open returns the namespace's store, and creates the namespace if it is new.
// It upgrades one of an earlier format, and fails if the format is a later one or
// the number of shards is not the expected one. The caller still owns the client.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	s, err := openAsIs(ctx, client, options.withDefaults())
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// OpenExisting is [Open] for a look at a namespace, which it leaves as it is. It fails with
// [ErrNoNamespace] rather than create one, and upgrades none, so nodes of an earlier
// release go on. The store can list, count and export. An import upgrades it first.
func OpenExisting(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	options = options.withDefaults()
	if err := requireNamespace(ctx, client, options.Namespace); err != nil {
		return nil, err
	}
	return openAsIs(ctx, client, options)
}

func requireNamespace(ctx context.Context, client redis.UniversalClient, name string) error {
	count, err := client.Exists(ctx, keys.Format(name)).Result()
	if err == nil && count == 0 {
		return fmt.Errorf("%w: %q", ErrNoNamespace, name)
	}
	return connect.Classify(err)
}

// openAsIs changes nothing in a namespace that exists.
func openAsIs(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	server, err := checkServer(ctx, client, options)
	if err != nil {
		return nil, err
	}
	if server == durability.Kvrocks {
		client = connect.Transactional(client)
	}
	format, err := agreeOnFormat(ctx, client, options.Namespace, options.Shards)
	if err != nil {
		return nil, err
	}
	ns, err := namespace.Open(ctx, options.Namespace, format.shards, options.Receipts, script.Config{
		Client: client, Server: server, Durability: options.Durability, RoundTrip: options.Observer.RoundTrip, Logger: options.Logger,
	})
	if err != nil {
		return nil, err
	}
	s := &Store{
		options: options, ns: ns, scripts: loadScripts(ns, options),
		quotas: quota.NewTracker(ns, options.MaxTopics, options.Quota), search: search.New(ns, options.PageWork),
	}
	s.schedules = schedules.New(schedules.Config{Namespace: ns, Quotas: s.quotas, Check: s.check, Accepted: options.Observer.Accepted})
	s.Ticker = s.schedules.Ticker()
	return s, nil
}

// CheckServer fails if [Open] would refuse the server for these options. It changes nothing.
func CheckServer(ctx context.Context, client redis.UniversalClient, options Options) error {
	_, err := checkServer(ctx, client, options.withDefaults())
	return err
}

func checkServer(ctx context.Context, client redis.UniversalClient, options Options) (durability.Server, error) {
	return durability.CheckServer(ctx, client, options.Durability, func() (metaKeys []string) {
		format, _ := parseFormat(client.Get(ctx, keys.Format(options.Namespace)).Val()) // A new namespace has no shards.
		for _, sh := range keys.NewShards(options.Namespace, min(max(format.shards, 0), MaxShards)) {
			metaKeys = append(metaKeys, sh.Meta)
		}
		return metaKeys
	})
}

// Shards returns the number of shards.
func (s *Store) Shards() int { return len(s.ns.Shards) }

// Now estimates Redis's clock from its latest replies. It errs towards the past.
func (s *Store) Now() time.Time { return s.ns.Now() }

// Ping reports whether Redis would take a message now, as durably as asked. It
// fails with [ErrUnavailable] or [ErrFull]. Of a Cluster, one master is enough.
func (s *Store) Ping(ctx context.Context) error { return s.ns.Ping(ctx) }

// Durability returns the monitor that knows of Redis's replicas, and of any data that it has lost.
func (s *Store) Durability() *durability.Monitor { return s.ns.Durability() }

// Export is [export.Run] on this namespace.
func (s *Store) Export(ctx context.Context, visit func(export.Entry) error) error {
	if err := export.Run(ctx, s.ns, s.schedules, visit); err != nil {
		return err
	}
	// Run can't see the loss of a shard that no node has ever leased.
	return requireNamespace(ctx, s.ns.Redis, s.ns.Name)
}

// Importer starts an import into this namespace.
func (s *Store) Importer(exportID string) *export.Importer {
	all := s.Within(topicset.All())
	return export.NewImporter(export.Target{Namespace: s.ns, Schedules: s.schedules, Prepare: s.prepare, Pause: all.Pause, Limit: all.Limit}, exportID)
}

// SaveLayout keeps a destination's note of how it spreads a topic's order keys,
// so that every node spreads them alike. The store doesn't read it, and drops
// it after 30 days without use.
func (s *Store) SaveLayout(ctx context.Context, name string, layout []byte) error {
	return connect.Classify(s.ns.Redis.Set(ctx, keys.Layout(s.ns.Name, name), layout, keys.LayoutLifetime).Err())
}

// LoadLayout returns what [Store.SaveLayout] last saved under the name, or nil.
// It works on a full Redis.
func (s *Store) LoadLayout(ctx context.Context, name string) ([]byte, error) {
	layout, err := s.ns.Redis.GetEx(ctx, keys.Layout(s.ns.Name, name), keys.LayoutLifetime).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return layout, connect.Classify(err)
}

// The errors that users see, which package store describes. A call that names a
// message can also fail with the errors of package message.
var (
	ErrUnavailable = connect.ErrUnavailable
	ErrFull        = connect.ErrFull
	ErrBusy        = script.ErrBusy
	ErrNewerFormat = record.ErrNewerFormat
	ErrCorrupt     = record.ErrCorrupt
	ErrShardCount  = errors.New("the number of shards can't change in place; leave shards unset, or export and import into a new namespace")
)

// ErrLeaseLost means that another node has the shard, or may have.
var ErrLeaseLost = errors.New("the shard's lease is lost")
