package redisstore

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Tidy makes dead letters of a shard's messages whose TTL has run out, and deletes the
// receipts, remembered cancels and dead letters that have had their time. It
// works in small steps, and needs no lease.
func (s *Store) Tidy(ctx context.Context, shard int) error {
	if shard < 0 || shard >= s.Shards() {
		return fmt.Errorf("can't tidy shard %d of %d", shard, s.Shards())
	}
	sh := s.ns.Shards[shard]
	// A program that embeds the store of an earlier release, with no scheduler, doesn't
	// stop at an upgrade, and goes on writing to the old indexes.
	if err := s.upgradeIndexes(ctx, sh); err != nil {
		return err
	}
	for more := true; more; {
		a, err := s.ns.RunOne(ctx, sh.Op(s.scripts.sweep, ""))
		if err != nil {
			return err
		}
		more = a.Code == script.Exists
	}

	nowMs := s.Now().UnixMilli()
	err := s.drain(ctx, sh.Deadlines, nowMs-1, func(r *record.Snapshot) *script.Op {
		if r.State != record.Scheduled || r.Claimed || !r.IsExpired(nowMs) {
			return nil
		}
		r.Bury(message.ReasonExpired, nowMs)
		return s.changeOp(s.scripts.expire, r, r.Encode())
	})
	if err != nil || s.options.DeadRetention == 0 {
		return err
	}

	diedByMs := nowMs - record.CeilMs(s.options.DeadRetention)
	return s.drain(ctx, sh.Buried, diedByMs, func(r *record.Snapshot) *script.Op {
		if r.State != record.Dead || r.MovedMs > diedByMs {
			return nil
		}
		return s.changeOp(s.scripts.purge, r)
	})
}

// drain goes through a sorted set of refs up to a score, in bounded batches. For each record it
// runs the op that takes it out of the set. opFor returns nil for one that is to stay.
func (s *Store) drain(ctx context.Context, key string, maxScore int64, opFor func(*record.Snapshot) *script.Op) error {
	page := &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(maxScore, 10), Count: script.MaxItems}
	for {
		names, err := s.ns.Redis.ZRangeByScore(ctx, key, page).Result()
		if err != nil || len(names) == 0 {
			return connect.Classify(err)
		}
		refs := make([]record.Ref, len(names))
		for i, name := range names {
			refs[i] = record.Ref(name)
		}
		records, err := s.ns.ReadSkippingCorrupt(ctx, refs)
		if err != nil {
			return err
		}
		var ops []*script.Op
		for _, r := range records {
			if op := opFor(r); op != nil {
				ops = append(ops, op)
			}
		}
		removed, err := s.ns.RunAndCount(ctx, ops)
		if err != nil {
			return err
		}
		page.Offset += int64(len(names) - removed)
	}
}
