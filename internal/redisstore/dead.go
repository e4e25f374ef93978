package redisstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/message"
)

// maxCountedPages is how many of a listing's pages [Store.CountDead] reads at a time.
const maxCountedPages = 10

// CountDead counts a part of a topic's dead letters by reason, and returns the
// cursor of the rest, which is empty after the last part.
func (s *Store) CountDead(ctx context.Context, topic, cursor string) (counts map[message.Reason]int, next string, err error) {
	if err := message.ValidateTopic(topic); err != nil {
		return nil, "", err
	}
	counts = map[message.Reason]int{}
	for range maxCountedPages {
		var letters []*found
		if letters, cursor, err = s.Within(topicset.Of(topic)).walk(ctx, message.Query{Topic: topic, State: message.Dead, Cursor: cursor}, toCount); err != nil {
			return nil, "", err
		}
		for _, f := range letters {
			counts[f.reason]++
		}
		if cursor == "" {
			break
		}
	}
	return counts, cursor, nil
}

// Redrive makes a topic's dead letters due now, in their old order, with their
// attempts and TTL afresh. They keep their delivery id and MaybeSent. Given any
// reasons, it takes only those letters. It returns how many it has moved, even with an error.
func (s *Store) Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return s.drainDead(ctx, topic, only, func(letters []*found) (int, error) {
		ops := make([]*op, len(letters))
		for i, f := range letters {
			ops[i] = s.rescheduleOp(f, message.After(0))
		}
		return s.runAndCount(ctx, ops)
	})
}

// Purge deletes a topic's dead letters, and leaves no receipts. Given any reasons,
// it takes only those letters. It returns how many it has deleted, even with an error.
func (s *Store) Purge(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return s.drainDead(ctx, topic, only, func(letters []*found) (int, error) { return s.purge(ctx, letters) })
}

func (s *Store) purge(ctx context.Context, letters []*found) (int, error) {
	ops := make([]*op, len(letters))
	for i, f := range letters {
		ops[i] = s.changeOp(s.scripts.purge, f)
	}
	return s.runAndCount(ctx, ops)
}

// drainDead passes a topic's dead letters to remove in bounded batches, and sums what it returns.
func (s *Store) drainDead(ctx context.Context, topic string, only []message.Reason, remove func([]*found) (int, error)) (int, error) {
	if err := message.ValidateTopic(topic); err != nil {
		return 0, err
	}
	for _, reason := range only {
		if err := reason.Validate(); err != nil {
			return 0, err
		}
	}
	isSpared := func(f *found) bool { return len(only) > 0 && !slices.Contains(only, f.reason) }
	total := 0
	for _, sh := range s.shards {
		last, err := s.client.ZRangeArgsWithScores(ctx, redis.ZRangeArgs{Key: sh.dead(topic), Start: 0, Stop: 0, Rev: true}).Result()
		if err != nil {
			return total, classify(err)
		}
		for from := ""; len(last) > 0; {
			// A letter that dies again goes behind the one that is last now, so stopping after that makes this end.
			until := fmt.Sprintf("%s%s\x00", appendU48(nil, int64(last[0].Score)), last[0].Member)
			// With no filter, one set fills a batch in the first round, which is no work.
			all := merger{store: s, script: s.scripts.list.with(new(filter).settings()), from: from, until: until, limit: maxScriptItems}
			positions, _, err := all.merge(ctx, []source{{shard: sh, topic: topic, set: setDead}})
			if err != nil {
				return total, err
			}
			if len(positions) == 0 {
				break
			}
			letters, err := s.readMembers(ctx, membersAt(positions, timelineMember))
			if err != nil {
				return total, err
			}
			removed, err := remove(slices.DeleteFunc(letters, isSpared))
			if total += removed; err != nil {
				return total, err
			}
			from = positions[len(positions)-1]
		}
	}
	return total, nil
}
