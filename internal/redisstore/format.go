package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/lua"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/wait"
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

// agreeOnFormat returns the namespace's format, whose number of shards must be the given one unless that is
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

// restoreFormat writes the format key again after Redis has lost it, unless another node has already written
// a different one. If Redis has gone back to before an upgrade, [Store.Tidy] does that work again.
func (s *Store) restoreFormat(ctx context.Context) error {
	stored, err := agreeOnFormat(ctx, s.ns.Redis, s.ns.Name, s.Shards())
	if err != nil {
		return err
	}
	return s.changeFormat(ctx, stored, currentFormat(stored.shards))
}

// A node of format 1 reads the format key every 2 s, and stops once that has changed.
// One that is dead stops counting as alive after 6 s.
const (
	oldNodesPatience = 30 * time.Second
	oldNodesPoll     = 100 * time.Millisecond
)

// prepare makes the namespace ready for this store's writes.
func (s *Store) prepare(ctx context.Context) error {
	if err := s.upgrade(ctx); err != nil {
		return err
	}
	return s.copyRemembered(ctx)
}

// upgrade brings a namespace of format 1 to format 2. Its records are good as they are, so
// only the indexes change. Every step can be repeated, and several nodes can share the work.
func (s *Store) upgrade(ctx context.Context) error {
	for giveUpAt := time.Now().Add(oldNodesPatience); ; {
		stored, err := agreeOnFormat(ctx, s.ns.Redis, s.ns.Name, s.Shards())
		if err != nil || stored == currentFormat(stored.shards) {
			return err
		}
		if stored.upgrading {
			err = s.continueUpgrade(ctx, stored, giveUpAt)
		} else {
			err = s.beginUpgrade(ctx, stored)
		}
		if err != nil {
			return fmt.Errorf("upgrading namespace %q to format %d: %w", s.ns.Name, record.FormatVersion, err)
		}
	}
}

// beginUpgrade changes the format key, which stops the old nodes, once it knows that Redis allows the rest.
func (s *Store) beginUpgrade(ctx context.Context, stored format) error {
	err := s.ns.Redis.HScan(ctx, s.ns.Shards[0].IDs, 0, "", 1).Err()
	if redis.IsPermissionError(err) {
		return fmt.Errorf("nothing was changed, since it needs HSCAN; add +hscan to the Redis user's ACL rule: %w", err)
	}
	if err != nil {
		return connect.Classify(err)
	}
	return s.changeFormat(ctx, stored, format{version: record.FormatVersion, shards: stored.shards, upgrading: true})
}

// continueUpgrade waits a moment if old nodes still run, and else does the rest. Any
// live node is an old one, since a new one sends no heartbeat before its store is open.
func (s *Store) continueUpgrade(ctx context.Context, stored format, giveUpAt time.Time) error {
	now, err := s.ns.Redis.Time(ctx).Result()
	if err != nil {
		return connect.Classify(err)
	}
	oldNodes, err := s.ns.Redis.ZCount(ctx, keys.Nodes(s.ns.Name), strconv.FormatInt(now.UnixMilli(), 10), "+inf").Result()
	switch {
	case err != nil:
		return connect.Classify(err)
	case oldNodes > 0 && time.Now().After(giveUpAt):
		return fmt.Errorf("%d nodes of an earlier release still run after %s; stop them, and start this one again", oldNodes, oldNodesPatience)
	case oldNodes > 0:
		wait.Sleep(ctx, oldNodesPoll)
		return ctx.Err()
	}
	for _, sh := range s.ns.Shards {
		if err := s.upgradeIndexes(ctx, sh); err != nil {
			return err
		}
	}
	return s.changeFormat(ctx, stored, currentFormat(stored.shards))
}

// upgradeIndexes empties a shard's two indexes of format 1 into its index by id.
func (s *Store) upgradeIndexes(ctx context.Context, sh *keys.Shard) error {
	for keyedFrom, newestCursor := "", "0"; ; {
		a, err := s.ns.RunOne(ctx, sh.Op(s.scripts.upgrade, "", keyedFrom, newestCursor))
		if err != nil || a.Code == script.Done {
			return err
		}
		a.Scan(&keyedFrom, &newestCursor)
	}
}
