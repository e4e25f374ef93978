// Package store keeps delayed messages in Redis until they are due.
//
// It is for a program that embeds delayd, and shares its data with delayd
// servers of the same namespace. Producers call [Store.Submit], [Store.Cancel]
// and their kin, and package scheduler delivers what is due.
//
// All times are by Redis's clock. No node's or caller's clock can make a
// message early.
package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
)

// Store is one namespace in Redis. It is safe for concurrent use, and
// concurrent calls share round trips.
type Store struct {
	handle
	inner redisstore.View
}

// handle lets packages scheduler and cron make the calls that are not public API, such as claims.
type handle = redisstore.Handle

// Connect returns a client for a Redis URL. It dials nothing yet, and its
// errors never quote a password. The scheme says what kind of Redis it is:
//
//	redis://user:password@host:6379/0
//	redis+cluster://user:password@host:6379?addr=host2:6379
//	redis+sentinel://host:26379/0?master_name=main&addr=host2:26379&password=secret
//
// Each takes the query parameters of go-redis, but for those that read from
// replicas. In a Sentinel URL, the user and password before the host are the
// sentinel's own.
//
// With "rediss" in the place of "redis" it uses TLS, and takes four more:
// tls_ca_file, tls_cert_file and tls_key_file name PEM files, and tls_server_name
// is the name that every server must prove, instead of its own address.
func Connect(rawURL string) (redis.UniversalClient, error) {
	return connect.Open(rawURL)
}

// Open returns the namespace's store, and creates the namespace if it is new. It upgrades one of an
// earlier format, and fails if the format is a later one or the number of shards is not the
// expected one. With the default [Durability], it also refuses a Redis that has neither an
// append-only file nor a replica, and says how to fix that. The caller still owns the client.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	inner, err := redisstore.Open(ctx, client, options.inner())
	if err != nil {
		return nil, err
	}
	view := inner.Within(topicset.All())
	return &Store{view.Handle(), view}, nil
}

// Now estimates Redis's clock from its latest replies. It errs towards the past.
func (s *Store) Now() time.Time {
	return s.inner.Now()
}

// Ping reports whether Redis would take a message now, as durably as asked. It
// fails with [ErrUnavailable] or [ErrFull]. Of a Cluster, one master is enough.
func (s *Store) Ping(ctx context.Context) error {
	return s.inner.Ping(ctx)
}

// SaveLayout keeps a destination's note of how it spreads a topic's order keys,
// so that every node spreads them alike. It drops the note after 30 days without
// use. With [Store.LoadLayout], it makes a store the Memory of package rocketmq.
func (s *Store) SaveLayout(ctx context.Context, name string, layout []byte) error {
	return s.inner.SaveLayout(ctx, name, layout)
}

// LoadLayout returns what [Store.SaveLayout] last saved under the name, or nil.
func (s *Store) LoadLayout(ctx context.Context, name string) ([]byte, error) {
	return s.inner.LoadLayout(ctx, name)
}

// The store's own errors. Test for them with errors.Is. A call that names a
// message can also fail with the errors of package message.
var (
	// ErrUnavailable means that Redis didn't answer, or fell short of the
	// [Durability], so a change may or may not have been made.
	// A submit with an id is safe to repeat.
	ErrUnavailable = redisstore.ErrUnavailable
	// ErrFull means that Redis is at its memory limit, and stored nothing.
	ErrFull = redisstore.ErrFull
	// ErrBusy means that too many calls wait for Redis. Nothing was changed.
	ErrBusy = redisstore.ErrBusy
	// ErrNewerFormat means that a later release wrote the data.
	ErrNewerFormat = redisstore.ErrNewerFormat
	// ErrShardCount means that the namespace was made with another number of shards.
	ErrShardCount = redisstore.ErrShardCount
	// ErrCorrupt means that something other than delayd has changed a stored message.
	ErrCorrupt = redisstore.ErrCorrupt
)
