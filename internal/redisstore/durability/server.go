package durability

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const acceptLoss = "or accept the loss with --durability memory (in Go, Durability{Memory: true})"

// Server is the product that answers at a Redis URL.
type Server int

// The servers.
const (
	// Unknown doesn't say how it keeps its data. miniredis is one.
	Unknown Server = iota
	// Redis includes Valkey.
	Redis
	Kvrocks
)

// CheckServer tells what the server is, and fails if it can't give the level. It changes nothing.
// metaKeys returns the namespace's [Config.MetaKeys], or none if it is new, and is seldom called.
func CheckServer(ctx context.Context, client redis.UniversalClient, level Level, metaKeys func() []string) (Server, error) {
	text, err := client.Info(ctx).Result()
	server := connect.Info(text)
	switch {
	case errors.Is(connect.Classify(err), connect.ErrUnavailable):
		return Unknown, connect.Classify(err)
	case err != nil && level.IsAuto():
		return Unknown, fmt.Errorf("redis refuses INFO (%w), so delayd can't tell which replicas to wait for, "+
			"or whether appendonly is on; allow +info, %s", err, acceptLoss)
	case server.IsKvrocks():
		return Kvrocks, checkKvrocks(client, server, level)
	case server.Text("role") == "":
		return Unknown, nil
	case level.IsAuto():
		return Redis, refuseUnsafe(ctx, client, metaKeys)
	}
	return Redis, nil
}

// refuseUnsafe fails if auto can't keep a master's acknowledged writes when that is killed.
func refuseUnsafe(ctx context.Context, client redis.UniversalClient, metaKeys func() []string) error {
	var mu sync.Mutex
	var refusals []string
	err := connect.ForEachMaster(ctx, client, func(ctx context.Context, master redis.Cmdable, name string) {
		if reason := whyUnsafe(ctx, master, metaKeys); reason != "" {
			mu.Lock()
			defer mu.Unlock()
			refusals = append(refusals, name+" "+reason+", "+acceptLoss)
		}
	})
	if len(refusals) > 0 {
		return errors.New(slices.Min(refusals))
	}
	return connect.Classify(err)
}

// whyUnsafe says what makes a master unsafe and how to fix that, or returns "". One that has lately
// lost its replicas passes: a node must be able to start while the others go on without them.
func whyUnsafe(ctx context.Context, master redis.Cmdable, metaKeys func() []string) string {
	server := connect.Info(master.Info(ctx).Val()) // One that is down is for the calls to report.
	switch {
	case server.Text("role") != "master":
	case server.Number("connected_slaves") > 0:
		pipe := master.Pipeline()
		pipe.Do(ctx, "wait", 0, 1)
		if _, err := pipe.Exec(ctx); isRefusal(err) {
			return fmt.Sprintf("has replicas, and won't wait for them (%v); allow +wait", err)
		}
	case server.Text("aof_enabled") == "0" && !hadReplicas(ctx, master, metaKeys()):
		return "has no append-only file and no replica, so it would lose acknowledged messages when it is killed; " +
			"run `redis-cli CONFIG SET appendonly yes` and `redis-cli CONFIG SET appendfsync always` on it, and keep both in its configuration"
	}
	return ""
}

// hadReplicas reports whether a stored quorum still counts on a replica of the master.
func hadReplicas(ctx context.Context, master redis.Cmdable, metaKeys []string) bool {
	return slices.ContainsFunc(metaKeys, func(key string) bool {
		// A Cluster's master refuses the keys of the others.
		return parseJSON[quorum](master.HGet(ctx, key, "replicas").Val()).Peak > 0
	})
}

// isRefusal reports whether Redis forbids a command, or doesn't know it.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && (strings.HasPrefix(reply.Error(), "NOPERM") || strings.HasPrefix(reply.Error(), "ERR unknown"))
}

// checkKvrocks fails if an Apache Kvrocks, whose INFO is given, can't do what is asked.
func checkKvrocks(client redis.UniversalClient, server connect.Info, level Level) error {
	single, isSingle := client.(*redis.Client)
	switch {
	case server.Text("kvrocks_mode") == "cluster":
		return errors.New("a Kvrocks cluster is not supported; use one Kvrocks, with cluster-enabled no")
	case isSingle && single.Options().DB != 0:
		return errors.New("the server is Kvrocks, where every database number means the same data; " +
			"leave the number out of the URL, and use a namespace")
	case level.Fsync:
		return errors.New("durability: Kvrocks can't confirm an fsync; " +
			"use auto, and set rocksdb.write_options.sync yes, with which it syncs before it answers")
	case level.Replicas > 0 || level.IsAuto() && server.Number("connected_slaves") > 0:
		return errors.New("durability: waiting for replicas is not supported on Kvrocks, so a failover would lose messages; " +
			"use one Kvrocks with no replica, " + acceptLoss)
	}
	return nil
}
