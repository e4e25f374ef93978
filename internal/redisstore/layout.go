package redisstore

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
)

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
