package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/wait"
)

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
