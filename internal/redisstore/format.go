package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/lua"
	"github.com/delayd/delayd/internal/redisstore/record"
)

// format is the value of a namespace's format key, by which nodes agree on how its data is stored.
type format struct {
	version, shards int
	// upgrading is set until the data has the version's form. Earlier releases refuse it all the same.
	upgrading bool
}

const upgradingSuffix = " upgrading"

func currentFormat(shards int) format { return format{version: record.FormatVersion, shards: shards} }

func (f format) String() string {
	text := strconv.Itoa(f.version) + " " + strconv.Itoa(f.shards)
	if f.upgrading {
		return text + upgradingSuffix
	}
	return text
}

// parseFormat returns what it could read, even of a text that is not valid.
func parseFormat(text string) (f format, valid bool) {
	f.upgrading = strings.HasSuffix(text, upgradingSuffix)
	_, err := fmt.Sscanf(text, "%d %d", &f.version, &f.shards)
	return f, err == nil && f.String() == text && f.version >= 1 && f.shards >= 1 && f.shards <= MaxShards
}

// agreeOnFormat returns the namespace's format, which must have so many shards unless that is
// zero. It writes only to a new namespace, so that a node can start on a full Redis and drain it.
func agreeOnFormat(ctx context.Context, client redis.UniversalClient, name string, shards int) (format, error) {
	key := keys.Format(name)
	text, err := client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		if err = client.SetNX(ctx, key, currentFormat(cmp.Or(shards, DefaultShards)).String(), 0).Err(); err == nil {
			text, err = client.Get(ctx, key).Result()
		}
	}
	stored, valid := parseFormat(text)
	switch {
	case err != nil:
		return stored, connect.Classify(err)
	case stored.version > record.FormatVersion:
		return stored, fmt.Errorf("namespace %q has format %d: %w", name, stored.version, ErrNewerFormat)
	case !valid:
		return stored, fmt.Errorf("the Redis key %s holds something that delayd didn't write; use another namespace", key)
	case shards != 0 && shards != stored.shards:
		return stored, fmt.Errorf("namespace %q has %d shards, not %d: %w", name, stored.shards, shards, ErrShardCount)
	}
	return stored, nil
}

// changeFormat does nothing if another node has changed the format since it was read.
func (s *Store) changeFormat(ctx context.Context, read, next format) error {
	return connect.Classify(s.ns.Redis.Eval(ctx, lua.File("set_format"), []string{keys.Format(s.ns.Name)}, read.String(), next.String()).Err())
}

// restoreFormat writes the format key again after Redis has lost it, unless another node was first,
// with another. If Redis has gone back to before an upgrade, [Store.Tidy] does that work again.
func (s *Store) restoreFormat(ctx context.Context) error {
	stored, err := agreeOnFormat(ctx, s.ns.Redis, s.ns.Name, s.Shards())
	if err != nil {
		return err
	}
	return s.changeFormat(ctx, stored, currentFormat(stored.shards))
}
