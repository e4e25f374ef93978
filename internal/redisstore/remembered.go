package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// A remembered cancel stops later submits of its id, for a cancel that may overtake its message.

// remember makes submits of the target's id count as cancelled: on its topic, or else on those in scope.
func (v View) remember(ctx context.Context, target message.Ref, length time.Duration) error {
	// For a coming tick, the length counts from the tick, so that it can't run out before the tick is made.
	atMs, err := strconv.ParseInt(target.ID[strings.LastIndexByte(target.ID, ':')+1:], 10, 64)
	if err == nil && record.ScheduleOfTick(target.ID) != "" {
		untilTick := min(max(time.UnixMilli(atMs).Sub(v.Now()), 0), message.MaxDelay)
		length = min(untilTick+length, message.MaxDelay)
	}
	patterns := v.scope.Patterns()
	if target.Topic != "" || v.scope.IsAll() {
		patterns = []string{target.Topic}
	}
	var ops []*script.Op
	for _, pattern := range patterns {
		for _, sh := range v.ns.RememberingShards() {
			ops = append(ops, sh.Op(v.scripts.remember, "", record.RememberedCancel(target.ID, pattern), record.CeilMs(length)))
		}
	}
	return v.ns.CoalesceAll(ctx, ops)
}

// isRemembered reports whether a submit of any message that fits the target would count as cancelled.
func (s *Store) isRemembered(ctx context.Context, ask *script.Script, target message.Ref) (bool, error) {
	shards := s.ns.RememberingShards()
	if !target.AnyKey {
		shards = keys.Shards{s.ns.Shards.Of(record.NewRef(target.ID, target.OrderKey))}
	}
	ops := make([]*script.Op, len(shards))
	for i, sh := range shards {
		ops[i] = sh.Op(ask, target.Topic, target.ID)
	}
	if err := s.ns.CoalesceAll(ctx, ops); err != nil {
		return false, err
	}
	return !slices.ContainsFunc(ops, func(op *script.Op) bool { return op.Answer.Code != script.CancelledAhead }), nil
}

// copyRemembered copies the first shard's remembered cancels to the others,
// if those lack some. They do when a single Redis has been made into a Cluster.
func (s *Store) copyRemembered(ctx context.Context) error {
	if s.ns.SpansShards() || !s.lacksRememberedCopies(ctx) {
		return nil
	}
	// From the end, since a sweep deletes from the start.
	page := redis.ZRangeArgs{Key: s.ns.Shards[0].Remembered, Rev: true}
	for start := 0; ; start += script.MaxItems {
		page.Start, page.Stop = start, start+script.MaxItems-1
		cancels, err := s.ns.Redis.ZRangeArgsWithScores(ctx, page).Result()
		if err != nil || len(cancels) == 0 {
			return connect.Classify(err)
		}
		var ops []*script.Op
		for _, c := range cancels {
			if c.Score < record.NeverMs { // Any other is a pattern by itself, which the script adds again.
				ops = append(ops, s.ns.OnEachShard(s.scripts.remember, "", c.Member, int64(c.Score)-s.Now().UnixMilli())[1:]...)
			}
		}
		// A node must be able to start on a full Redis, and drain it.
		if err := s.ns.Run(ctx, ops); err != nil && !errors.Is(err, ErrFull) {
			return err
		}
	}
}

// lacksRememberedCopies says no if a shard doesn't answer, so that a node can start while a master is down.
func (s *Store) lacksRememberedCopies(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, script.Timeout)
	defer cancel()
	pipe, now := s.ns.Redis.Pipeline(), strconv.FormatInt(s.Now().UnixMilli(), 10)
	counts := make([]*redis.IntCmd, len(s.ns.Shards))
	for i, sh := range s.ns.Shards {
		counts[i] = pipe.ZCount(ctx, sh.Remembered, now, "+inf")
	}
	_, err := pipe.Exec(ctx)
	return err == nil && slices.ContainsFunc(counts, func(count *redis.IntCmd) bool { return count.Val() < counts[0].Val() })
}
