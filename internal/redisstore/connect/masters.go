package connect

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// MasterName is how a message refers to a Cluster's master. The only master's address is "".
func MasterName(addr string) string {
	if addr == "" {
		return "Redis"
	}
	return "the Redis at " + addr
}

// ForEachMaster visits the masters concurrently, and fails only if it can't tell which there are. In a
// Cluster, each visit's context has a timeout, so that one silent master can't hold up the caller.
func ForEachMaster(ctx context.Context, client redis.UniversalClient, visit func(ctx context.Context, master redis.Cmdable, name string)) error {
	cluster, isCluster := client.(*redis.ClusterClient)
	if !isCluster {
		visit(ctx, client, MasterName(""))
		return nil
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		visit(ctx, master, MasterName(master.Options().Addr))
		return nil
	})
}
