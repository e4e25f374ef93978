package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// Tidy buries a shard's messages whose TTL has run out, and deletes the
// receipts, remembered cancels and dead letters that have had their time. It
// works in small steps, and needs no lease.
func (s *Store) Tidy(ctx context.Context, shard int) error {
	if shard < 0 || shard >= len(s.shards) {
		return fmt.Errorf("can't tidy shard %d of %d", shard, len(s.shards))
	}
	sh := s.shards[shard]
	// A program that embeds the store of an earlier release, with no scheduler, doesn't stop at an upgrade.
	if err := s.upgradeIndexes(ctx, sh); err != nil {
		return err
	}
	for more := true; more; {
		a, err := s.runOne(ctx, &op{script: s.scripts.sweep, shard: sh})
		if err != nil {
			return err
		}
		more = a.code == codeExists
	}

	nowMs := s.Now().UnixMilli()
	err := s.drainUntil(ctx, sh.deadlines(), nowMs-1, func(records []*found) (int, error) {
		var ops []*op
		for _, f := range records {
			if f.state == stateScheduled && !f.claimed && f.expired(nowMs) {
				f.bury(message.ReasonExpired, nowMs)
				ops = append(ops, s.changeOp(s.scripts.expire, f, f.encode()))
			}
		}
		return s.runAndCount(ctx, ops)
	})
	if err != nil || s.options.DeadRetention == 0 {
		return err
	}

	diedBy := nowMs - ceilMs(s.options.DeadRetention)
	return s.drainUntil(ctx, sh.buried(), diedBy, func(records []*found) (int, error) {
		return s.purge(ctx, slices.DeleteFunc(records, func(f *found) bool { return f.state != stateDead || f.movedMs > diedBy }))
	})
}

// drainUntil passes the records of a sorted set of refs, up to a score, to
// remove in bounded batches. That returns how many it took out of the set.
func (s *Store) drainUntil(ctx context.Context, key string, maxScore int64, remove func([]*found) (int, error)) error {
	span := &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(maxScore, 10), Count: maxScriptItems}
	for {
		names, err := s.client.ZRangeByScore(ctx, key, span).Result()
		if err != nil || len(names) == 0 {
			return classify(err)
		}
		refs := make([]ref, len(names))
		for i, name := range names {
			refs[i] = ref(name)
		}
		records, err := s.readSound(ctx, refs)
		if err != nil {
			return err
		}
		removed, err := remove(records)
		if err != nil {
			return err
		}
		span.Offset += int64(len(names) - removed)
	}
}
