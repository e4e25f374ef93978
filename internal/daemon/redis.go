package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/message"
)

// connectTimeout is how long Redis has to answer at the start.
const connectTimeout = 5 * time.Second

// Connect returns a client of a Redis that has answered.
func Connect(ctx context.Context, url string) (redis.UniversalClient, error) {
	client, err := connect.Open(url)
	if err != nil {
		return nil, fmt.Errorf("--redis: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		_ = client.Close() // the error that matters is the ping's
		return nil, redisError(url, err)
	}
	return client, nil
}

// redisError rewords the failure of the first ping, to name its likely cause and the fix.
func redisError(url string, err error) error {
	host := setting.Host(url)
	_, isReply := errors.AsType[redis.Error](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, redis.Nil):
		return fmt.Errorf("the sentinels at %s watch no master of that name; check master_name in --redis", host)
	case redis.IsAuthError(err) || isReply && strings.Contains(err.Error(), "AUTH"):
		return fmt.Errorf("the Redis at %s refused the login (%w); check the user and password in --redis, "+
			"as in redis://USER:PASSWORD@HOST:6379", host, err)
	case isReply:
		return fmt.Errorf("the Redis at %s answered %q; check --redis", host, err.Error())
	// A server that rejects the handshake may only seem to hang up.
	case strings.HasPrefix(url, "rediss") && (failed == nil || failed.Op != "dial"):
		return fmt.Errorf("no TLS connection to the Redis at %s (%w); check that it speaks TLS, "+
			"and tls_ca_file, tls_cert_file, tls_key_file and tls_server_name in --redis", host, err)
	}
	return fmt.Errorf("no Redis answers at %s (%w); start one or correct --redis (rediss:// is for TLS), "+
		"or try delayd without one: delayd dev", host, err)
}

func (n Node) openStore(ctx context.Context, client redis.UniversalClient, destinations destination.Set, observer redisstore.Observer) (*redisstore.Store, error) {
	// The router that sends needs the store, so the store checks messages with a second router.
	checker, err := destinations.Router(n.Settings.Routing().Routes, nil)
	if err != nil {
		return nil, err
	}
	options := n.Settings.StoreOptions()
	options.Observer, options.Logger = observer, n.Logger
	options.Check = func(m *message.Message) error {
		if err := checker.Check(m); err != nil || n.admit == nil {
			return err
		}
		return n.admit()
	}
	return redisstore.Open(ctx, client, options)
}
