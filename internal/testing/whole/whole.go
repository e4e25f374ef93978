// Package whole opens a store for a test that may see every topic.
package whole

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
)

// Open is [redisstore.Open], with the scope of every topic.
func Open(ctx context.Context, client redis.UniversalClient, options redisstore.Options) (redisstore.View, error) {
	store, err := redisstore.Open(ctx, client, options)
	if err != nil {
		return redisstore.View{}, err
	}
	return store.Within(topicset.All()), nil
}
