package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

const acceptLoss = "or accept the loss with --durability memory (in Go, Durability{Memory: true})"

// serverKind is what answers at a Redis URL.
type serverKind int

const (
	// kindOpaque doesn't say how it keeps its data. miniredis is one.
	kindOpaque serverKind = iota
	kindRedis
	kindKvrocks
)

// CheckServer fails if [Open] would refuse the server for these options. It changes nothing.
func CheckServer(ctx context.Context, client redis.UniversalClient, options Options) error {
	options.Namespace = cmp.Or(options.Namespace, DefaultNamespace)
	_, err := vetServer(ctx, client, options)
	return err
}

// vetServer tells what kind of server it is, and fails if that can't give the durability.
func vetServer(ctx context.Context, client redis.UniversalClient, options Options) (serverKind, error) {
	text, err := client.Info(ctx).Result()
	switch server := info(text); {
	case errors.Is(classify(err), ErrUnavailable):
		return kindOpaque, classify(err)
	case err != nil && options.Durability.IsAuto():
		return kindOpaque, fmt.Errorf("redis refuses INFO (%w), so delayd can't tell which replicas to wait for, "+
			"or whether appendonly is on; allow +info, %s", err, acceptLoss)
	case server.text("kvrocks_version") != "":
		return kindKvrocks, vetKvrocks(client, server, options.Durability)
	case server.text("role") == "":
		return kindOpaque, nil
	case options.Durability.IsAuto():
		return kindRedis, refuseUnsafe(ctx, client, options.Namespace)
	}
	return kindRedis, nil
}

// refuseUnsafe fails if auto can't keep a master's acknowledged writes when that is killed.
func refuseUnsafe(ctx context.Context, client redis.UniversalClient, namespace string) error {
	var mu sync.Mutex
	var refusals []string
	err := forEachMaster(ctx, client, func(ctx context.Context, master redis.Cmdable, name string) {
		if fault := faultOf(ctx, client, master, namespace); fault != "" {
			mu.Lock()
			defer mu.Unlock()
			refusals = append(refusals, name+" "+fault+", "+acceptLoss)
		}
	})
	if len(refusals) > 0 {
		return errors.New(slices.Min(refusals))
	}
	return classify(err)
}

// faultOf says what makes a master unsafe and how to fix that, or returns "". One that has lately
// lost its replicas passes: a node must be able to start while the others go on without them.
func faultOf(ctx context.Context, client redis.UniversalClient, master redis.Cmdable, namespace string) string {
	server := info(master.Info(ctx).Val()) // One that is away is for the calls to report.
	switch {
	case server.text("role") != "master":
	case server.number("connected_slaves") > 0:
		pipe := master.Pipeline()
		pipe.Do(ctx, "wait", 0, 1)
		if _, err := pipe.Exec(ctx); isRefusal(err) {
			return fmt.Sprintf("has replicas, and won't wait for them (%v); allow +wait", err)
		}
	case server.text("aof_enabled") == "0" && !hadReplicas(ctx, client, master, namespace):
		return "has no append-only file and no replica, so it would lose acknowledged messages when it is killed; " +
			"run `redis-cli CONFIG SET appendonly yes` and `redis-cli CONFIG SET appendfsync always` on it, and keep both in its configuration"
	}
	return ""
}

// hadReplicas reports whether a namespace's stores still miss a replica of the master.
func hadReplicas(ctx context.Context, client redis.UniversalClient, master redis.Cmdable, namespace string) bool {
	var version, count int
	_, _ = fmt.Sscan(client.Get(ctx, formatKey(namespace)).Val(), &version, &count) // A new namespace has no shards.
	return slices.ContainsFunc(newShards(namespace, min(max(count, 0), MaxShards)), func(sh *shard) bool {
		// A Cluster's master refuses the keys of the others.
		return parseExpectation(master.HGet(ctx, sh.meta(), "replicas").Val()).Most > 0
	})
}

// forEachMaster visits the masters side by side. The name is how a message refers to one.
func forEachMaster(ctx context.Context, client redis.UniversalClient, visit func(ctx context.Context, master redis.Cmdable, name string)) error {
	cluster, isCluster := client.(*redis.ClusterClient)
	if !isCluster {
		visit(ctx, client, nameOfMaster(""))
		return nil
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		visit(ctx, master, nameOfMaster(master.Options().Addr))
		return nil
	})
}

// nameOfMaster takes the address of a Cluster's master, or "" for the only one.
func nameOfMaster(addr string) string {
	if addr == "" {
		return "Redis"
	}
	return "the Redis at " + addr
}

// isRefusal reports whether Redis forbids a command, or doesn't know it.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && (strings.HasPrefix(reply.Error(), "NOPERM") || strings.HasPrefix(reply.Error(), "ERR unknown"))
}
