package config

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/store"
)

const maxShards = 256

// Storage says where messages are kept, and on what terms.
type Storage struct {
	Redis         string
	Namespace     string
	Shards        int
	Receipts      time.Duration
	DeadRetention time.Duration
}

// DefaultStorage has no Redis.
func DefaultStorage() Storage {
	return Storage{Namespace: store.DefaultNamespace, Receipts: store.DefaultReceipts}
}

// AddNamespaceFlags declares the settings that open a namespace.
func (s *Storage) AddNamespaceFlags(flags *pflag.FlagSet) {
	flags.Var(Text(&s.Redis, checkRedis), "redis",
		"`URL` of Redis: redis://, rediss://, redis+cluster:// or redis+sentinel://")
	flags.Var(Text(&s.Namespace, notEmpty), "namespace",
		"`NAME` that prefixes the keys in Redis; nodes with the same one serve the same messages")
	flags.Var(Int(&s.Shards, 0, maxShards), "shards",
		fmt.Sprintf("`N` shards for a new namespace; 0 takes the stored number, or %d", store.DefaultShards))
	MarkSecret(flags, "redis")
}

// addRedisFlags declares the settings of a node that need a real Redis.
func (s *Storage) addRedisFlags(flags *pflag.FlagSet) {
	s.AddNamespaceFlags(flags)
}

// addKeepingFlags declares what a node keeps, and for how long.
func (s *Storage) addKeepingFlags(flags *pflag.FlagSet) {
	flags.Var(Duration(&s.Receipts, time.Second), "receipts",
		"`DURATION` for which a delivered or cancelled id is remembered")
	flags.Var(Duration(&s.DeadRetention, 0), "dead-retention",
		"`DURATION` for which a dead letter is kept; 0s keeps it until someone acts")
}

// StoreOptions returns the settings as the store takes them.
func (s *Storage) StoreOptions() store.Options {
	return store.Options{Namespace: s.Namespace, Shards: s.Shards, Receipts: s.Receipts, DeadRetention: s.DeadRetention}
}
