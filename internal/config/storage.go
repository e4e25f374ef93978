package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
)

const maxReplicas = 64

// Storage says where messages are kept, and on what terms.
type Storage struct {
	Redis         string
	Namespace     string
	Shards        int
	Receipts      time.Duration
	DeadRetention time.Duration
	Durability    redisstore.Durability
	AllowEviction bool
	Quotas        Quotas
}

// DefaultStorage returns the defaults, among which there is no Redis URL.
func DefaultStorage() Storage {
	return Storage{Namespace: redisstore.DefaultNamespace, Receipts: redisstore.DefaultReceipts, Quotas: Quotas{MaxTopics: redisstore.DefaultMaxTopics}}
}

// AddNamespaceFlags declares the settings that open a namespace.
func (s *Storage) AddNamespaceFlags(flags *pflag.FlagSet) {
	flags.Var(setting.Text(&s.Redis, checkRedis), "redis",
		"`URL` of Redis: redis://, rediss://, redis+cluster:// or redis+sentinel://")
	flags.Var(setting.Text(&s.Namespace, setting.NotEmpty), "namespace",
		"`NAME` that prefixes the keys in Redis; nodes with the same one serve the same messages")
	flags.Var(setting.Int(&s.Shards, 0, redisstore.MaxShards), "shards",
		fmt.Sprintf("split a new namespace into `N` shards, up to %d; 0 takes the stored number, or else %d",
			redisstore.MaxShards, redisstore.DefaultShards))
	setting.MarkSecret(flags, "redis")
}

// AddDurabilityFlag declares how safe a write must be before it counts.
func (s *Storage) AddDurabilityFlag(flags *pflag.FlagSet) {
	flags.Var(setting.New(&s.Durability, "string", parseDurability, formatDurability), "durability",
		"`LEVEL` that a write must reach to be acknowledged: auto, memory, replicas:N, fsync, or fsync:N with N replicas")
}

func parseDurability(text string) (redisstore.Durability, error) {
	level, count, counted := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	replicas, err := strconv.Atoi(strings.TrimSpace(count))
	switch {
	case !counted && (level == "auto" || level == "memory" || level == "fsync"):
		return redisstore.Durability{Memory: level == "memory", Fsync: level == "fsync"}, nil
	case err == nil && replicas >= 1 && replicas <= maxReplicas && (level == "replicas" || level == "fsync"):
		return redisstore.Durability{Replicas: replicas, Fsync: level == "fsync"}, nil
	}
	return redisstore.Durability{}, fmt.Errorf("%.40q is not a level of durability; "+
		"use auto, memory, replicas:N, fsync or fsync:N, where N is 1 to %d replicas", text, maxReplicas)
}

func formatDurability(d redisstore.Durability) string {
	switch {
	case d.Fsync && d.Replicas > 0:
		return "fsync:" + strconv.Itoa(d.Replicas)
	case d.Fsync:
		return "fsync"
	case d.Replicas > 0:
		return "replicas:" + strconv.Itoa(d.Replicas)
	case d.Memory:
		return "memory"
	}
	return "auto"
}

// StoreOptions returns the settings as the store takes them.
func (s *Storage) StoreOptions() redisstore.Options {
	return redisstore.Options{
		Namespace: s.Namespace, Shards: s.Shards, Receipts: s.Receipts, DeadRetention: s.DeadRetention,
		Durability: s.Durability, Quota: s.Quotas.lookup(), MaxTopics: s.Quotas.MaxTopics,
	}
}

func checkRedis(redisURL string) error {
	client, err := connect.Open(redisURL) // dials nothing
	if err != nil {
		return err
	}
	return client.Close()
}
