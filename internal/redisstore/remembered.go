package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// A submit must see a remembered cancel in its own script, and its order key can take it
// to any shard. Where a script may span shards, all read the first shard's set, and a
// cancel is stored once. In a Cluster, each shard has a copy.

// rememberedMember is a cancel as remembered.lua has it. Its topics are a name, a pattern, or empty for all.
func rememberedMember(id, topics string) string {
	if topics == "" || topics == "*" {
		return id
	}
	return id + "\x00" + topics
}

func splitRemembered(member string) (id, topics string) {
	id, topics, _ = strings.Cut(member, "\x00")
	return id, topics
}

// shareRemembered gives every shard's scripts the first shard's set.
func (s *Store) shareRemembered() {
	for _, sh := range s.shards {
		sh.keys[slices.Index(sh.keys, sh.remembered())] = s.shards[0].remembered()
	}
}

// rememberingShards are those that hold remembered cancels.
func (s *Store) rememberingShards() []*shard {
	if s.spansShards {
		return s.shards[:1]
	}
	return s.shards
}

// remember makes submits of the target's id count as cancelled: on its topic, or else on those in scope.
func (s View) remember(ctx context.Context, target message.Ref, length time.Duration) error {
	scopes := s.scope.Patterns()
	if target.Topic != "" || s.scope.IsAll() {
		scopes = []string{target.Topic}
	}
	var ops []*op
	for _, topics := range scopes {
		ops = append(ops, s.rememberOps(s.rememberingShards(), rememberedMember(target.ID, topics), ceilMs(length))...)
	}
	return s.gatherAll(ctx, ops)
}

func (s *Store) rememberOps(shards []*shard, member string, lengthMs int64) (ops []*op) {
	for _, sh := range shards {
		ops = append(ops, &op{script: s.scripts.remember, shard: sh, args: []any{member, lengthMs}})
	}
	return ops
}

// isRemembered reports whether a submit of any message that fits the target would count as cancelled.
func (s *Store) isRemembered(ctx context.Context, recall *script, target message.Ref) (bool, error) {
	shards := s.rememberingShards()
	if !target.AnyKey {
		shards = []*shard{s.shardOf(newRef(target.ID, target.OrderKey))}
	}
	ops := make([]*op, len(shards))
	for i, sh := range shards {
		ops[i] = &op{script: recall, shard: sh, topic: target.Topic, args: []any{target.ID}}
	}
	if err := s.gatherAll(ctx, ops); err != nil {
		return false, err
	}
	return !slices.ContainsFunc(ops, func(o *op) bool { return o.answer.code != codeCancelledAhead }), nil
}

// spreadRemembered copies the first shard's remembered cancels to the others,
// if those lack some. They do when a lone Redis has been made into a Cluster.
func (s *Store) spreadRemembered(ctx context.Context) error {
	if s.spansShards || !s.lacksRememberedCopies(ctx) {
		return nil
	}
	// From the end, since a sweep takes from the start.
	page := redis.ZRangeArgs{Key: s.shards[0].remembered(), Rev: true}
	for start := 0; ; start += maxScriptItems {
		page.Start, page.Stop = start, start+maxScriptItems-1
		cancels, err := s.client.ZRangeArgsWithScores(ctx, page).Result()
		if err != nil || len(cancels) == 0 {
			return classify(err)
		}
		var ops []*op
		for _, c := range cancels {
			if member, _ := c.Member.(string); c.Score < neverMs {
				ops = append(ops, s.rememberOps(s.shards[1:], member, int64(c.Score)-s.Now().UnixMilli())...)
			}
		}
		// A node must be able to start on a full Redis, and drain it.
		if err := s.run(ctx, ops); err != nil && !errors.Is(err, ErrFull) {
			return err
		}
	}
}

// lacksRememberedCopies says no if a shard doesn't answer, so that a node can start while a master is away.
func (s *Store) lacksRememberedCopies(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pipelineTimeout)
	defer cancel()
	pipe, now := s.client.Pipeline(), strconv.FormatInt(s.Now().UnixMilli(), 10)
	counts := make([]*redis.IntCmd, len(s.shards))
	for i, sh := range s.shards {
		counts[i] = pipe.ZCount(ctx, sh.remembered(), now, "+inf")
	}
	_, err := pipe.Exec(ctx)
	return err == nil && slices.ContainsFunc(counts, func(count *redis.IntCmd) bool { return count.Val() < counts[0].Val() })
}
