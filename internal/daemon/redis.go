package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/store"
)

// connectTimeout is how long Redis has to answer at the start.
const connectTimeout = 5 * time.Second

// Connect returns a client of a Redis that has answered.
func Connect(ctx context.Context, url string) (redis.UniversalClient, error) {
	client, err := store.Connect(url)
	if err != nil {
		return nil, fmt.Errorf("--redis: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		_ = client.Close() // the error that matters is the ping's
		return nil, redisError(config.Host(url), err)
	}
	return client, nil
}

func redisError(host string, err error) error {
	_, isReply := errors.AsType[redis.Error](err)
	switch {
	case redis.IsAuthError(err) || isReply && strings.Contains(err.Error(), "AUTH"):
		return fmt.Errorf("the Redis at %s refused the login (%w); check the user and password in --redis, "+
			"as in redis://USER:PASSWORD@HOST:6379", host, err)
	case isReply:
		return fmt.Errorf("the Redis at %s answered %q; check --redis", host, err.Error())
	}
	return fmt.Errorf("no Redis answers at %s (%w); start one or correct --redis (rediss:// is for TLS), "+
		"or try delayd without one: delayd dev", host, err)
}

func (n Node) openStore(ctx context.Context, client redis.UniversalClient, destinations *destinations) (*store.Store, error) {
	// The router that sends needs the store, so the store checks with one of its own.
	checker, err := destinations.router(nil)
	if err != nil {
		return nil, err
	}
	options := n.Settings.StoreOptions()
	options.Check = func(m *message.Message) error {
		if err := checker.Check(m); err != nil || n.admit == nil {
			return err
		}
		return n.admit()
	}
	return store.Open(ctx, client, options)
}
