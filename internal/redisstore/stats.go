package redisstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// Stats counts the live messages. Its work grows with the number of topics, never with the backlog.
func (s View) Stats(ctx context.Context) (message.Stats, error) {
	if err := s.beginWide(ctx); err != nil {
		return message.Stats{}, err
	}
	defer s.endWide()
	topics, err := s.topicsInScope(ctx, "")
	if err != nil {
		return message.Stats{}, err
	}
	stats := message.Stats{Topics: map[string]message.Counts{}}
	if stats.Controls, err = s.Controls(ctx); err != nil {
		return message.Stats{}, err
	}
	maps.DeleteFunc(stats.Controls, func(topic string, _ message.Control) bool { return !s.scope.Contains(topic) })
	var overdue []source
	err = askEach(ctx, s.Store, s.sources(topics, setDue),
		func(src source) *op { return s.countOp(src.shard, src.topic) },
		func(src source, a answer) {
			if slices.Max(a.numbers) > 0 {
				stats.Counts = addCounts(stats.Counts, a.numbers)
				stats.Topics[src.topic] = addCounts(stats.Topics[src.topic], a.numbers)
			}
			if a.numbers[1] > 0 {
				overdue = append(overdue, src)
			}
		})
	if err == nil {
		stats.OldestDue, err = s.oldestDue(ctx, overdue)
	}
	if err != nil {
		return message.Stats{}, err
	}
	return stats, nil
}

// The oldest held message is found by a look at each lane. The overdue sets share lanesInAll, within these bounds.
const lanesInAll, minLanes, maxLanes = 8192, 16, 512

func (s *Store) oldestDue(ctx context.Context, sources []source) (map[string]time.Time, error) {
	oldest := map[string]time.Time{}
	lanes := min(max(lanesInAll/max(len(sources), 1), minLanes), maxLanes)
	script := s.scripts.oldest.with([]any{lanes})
	script.maxItems = maxLanes / lanes
	ask := func(src source) *op {
		keys := []string{src.shard.set(setDue, src.topic), src.shard.set(setHeld, src.topic)}
		return &op{script: script, shard: src.shard, args: []any{src.topic}, keys: keys}
	}
	return oldest, askEach(ctx, s, sources, ask, func(src source, a answer) {
		due := timeOf(a.numbers[0])
		if known, seen := oldest[src.topic]; !due.IsZero() && (!seen || due.Before(known)) {
			oldest[src.topic] = due
		}
	})
}

func (s *Store) countOp(sh *shard, topic string) *op {
	keys := []string{sh.set(setDue, topic), sh.set(setHeld, topic), sh.dead(topic)}
	return &op{script: s.scripts.count, shard: sh, args: []any{topic}, keys: keys}
}

func addCounts(c message.Counts, numbers []int64) message.Counts {
	c.Scheduled += int(numbers[0])
	c.Due += int(numbers[1])
	c.Delivering += int(numbers[2])
	c.Dead += int(numbers[3])
	return c
}

// topics returns for each shard the one topic given, or else all that have a live message there.
func (s *Store) topics(ctx context.Context, only string) ([][]string, error) {
	if only != "" {
		return slices.Repeat([][]string{{only}}, len(s.shards)), nil
	}
	return s.fromEachShard(ctx, func(pipe redis.Pipeliner, sh *shard) *redis.StringSliceCmd {
		return pipe.ZRange(ctx, sh.topics(), 0, -1)
	})
}

// fromEachShard runs one command a shard, in one pipeline.
func (s *Store) fromEachShard(ctx context.Context, ask func(redis.Pipeliner, *shard) *redis.StringSliceCmd) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, pipelineTimeout)
	defer cancel()
	pipe := s.client.Pipeline()
	commands := make([]*redis.StringSliceCmd, len(s.shards))
	for i, sh := range s.shards {
		commands[i] = ask(pipe, sh)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, classify(err)
	}
	replies := make([][]string, len(commands))
	for i, command := range commands {
		replies[i] = command.Val()
	}
	return replies, nil
}
