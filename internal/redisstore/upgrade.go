package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// A node of format 1 reads the mark every 2 s, and then stops. One that is dead leaves the roster after 6 s.
const (
	oldNodesPatience = 30 * time.Second
	oldNodesPoll     = 100 * time.Millisecond
)

// prepare makes the namespace ready for this store's writes.
func (s *Store) prepare(ctx context.Context) error {
	if err := s.upgrade(ctx); err != nil {
		return err
	}
	return s.spreadRemembered(ctx)
}

// upgrade brings a namespace of format 1 to format 2. Its records are good as they are, so
// only the indexes change. Every step can be repeated, and several nodes can share the work.
func (s *Store) upgrade(ctx context.Context) error {
	for giveUpAt := time.Now().Add(oldNodesPatience); ; {
		mark, err := s.readFormat(ctx)
		if err != nil || mark.version == formatVersion && !mark.upgrading {
			return err
		}
		if mark.upgrading {
			err = s.continueUpgrade(ctx, mark, giveUpAt)
		} else {
			err = s.beginUpgrade(ctx, mark)
		}
		if err != nil {
			return fmt.Errorf("upgrading namespace %q to format %d: %w", s.options.Namespace, formatVersion, err)
		}
	}
}

// beginUpgrade sets the mark at which old nodes stop, once it knows that the rest is allowed.
func (s *Store) beginUpgrade(ctx context.Context, mark formatMark) error {
	err := s.client.HScan(ctx, s.shards[0].ids(), 0, "", 1).Err()
	if redis.IsPermissionError(err) {
		return fmt.Errorf("nothing was changed, since it needs HSCAN; add +hscan to the Redis user's ACL rule: %w", err)
	}
	if err != nil {
		return classify(err)
	}
	return s.changeFormat(ctx, mark, formatMark{version: formatVersion, shards: mark.shards, upgrading: true})
}

// continueUpgrade waits a moment if old nodes still run, and else does the rest. No new node signs the roster before that.
func (s *Store) continueUpgrade(ctx context.Context, mark formatMark, giveUpAt time.Time) error {
	now, err := s.client.Time(ctx).Result()
	if err != nil {
		return classify(err)
	}
	oldNodes, err := s.client.ZCount(ctx, nodesKey(s.options.Namespace), strconv.FormatInt(now.UnixMilli(), 10), "+inf").Result()
	switch {
	case err != nil:
		return classify(err)
	case oldNodes > 0 && time.Now().After(giveUpAt):
		return fmt.Errorf("%d nodes of an earlier release still run after %s; stop them, and start this one again", oldNodes, oldNodesPatience)
	case oldNodes > 0:
		select {
		case <-time.After(oldNodesPoll):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, sh := range s.shards {
		if err := s.upgradeIndexes(ctx, sh); err != nil {
			return err
		}
	}
	return s.changeFormat(ctx, mark, formatMark{version: formatVersion, shards: mark.shards})
}

// upgradeIndexes empties a shard's indexes of format 1 into its index by id.
func (s *Store) upgradeIndexes(ctx context.Context, sh *shard) error {
	for from, cursor := "", "0"; ; {
		a, err := s.runOne(ctx, &op{script: s.scripts.upgrade, shard: sh, args: []any{from, cursor}})
		if err != nil || a.code == codeDone {
			return err
		}
		from, cursor = a.texts[0], a.texts[1]
	}
}
