package search

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// maxCountedPages is how many of a listing's pages [Finder.CountDead] reads at a time.
const maxCountedPages = 10

// CountDead counts a part of a topic's dead letters by reason, and returns the
// cursor of the rest, which is empty after the last part.
func (f Finder) CountDead(ctx context.Context, topic, cursor string) (counts map[message.Reason]int, next string, err error) {
	if err := message.ValidateTopic(topic); err != nil {
		return nil, "", err
	}
	counts = map[message.Reason]int{}
	for range maxCountedPages {
		letters, next, err := f.page(ctx, message.Query{Topic: topic, State: message.Dead, Cursor: cursor}, toCount)
		if err != nil {
			return nil, "", err
		}
		for _, r := range letters {
			counts[r.Reason]++
		}
		cursor = next
		if cursor == "" {
			break
		}
	}
	return counts, cursor, nil
}

// VisitDead passes a topic's dead letters to visit in bounded batches, each shard's in their
// order. It ends even if visit sends them again and they die again.
func (f Finder) VisitDead(ctx context.Context, topic string, visit func([]*record.Snapshot) error) error {
	if !f.scope.Contains(topic) {
		return nil
	}
	for _, sh := range f.engine.ns.Shards {
		if err := f.engine.visitDead(ctx, source{sh, topic, keys.Dead}, visit); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) visitDead(ctx context.Context, src source, visit func([]*record.Snapshot) error) error {
	last, err := e.ns.Redis.ZRangeArgsWithScores(ctx, redis.ZRangeArgs{Key: src.key(), Start: 0, Stop: 0, Rev: true}).Result()
	if err != nil || len(last) == 0 {
		return connect.Classify(err)
	}
	// The last dead letter now marks the end, since one that dies again goes behind it.
	until := fmt.Sprintf("%s%s\x00", record.AppendU48(nil, int64(last[0].Score)), last[0].Member)
	for from := ""; ; {
		// With no filter, one set fills a batch in the first round, so the merger needs no workLeft.
		m := merger{engine: e, from: from, until: until, limit: script.MaxItems}
		positions, _, err := m.merge(ctx, []source{src})
		if err != nil || len(positions) == 0 {
			return err
		}
		members := make([]record.Member, len(positions))
		for i, position := range positions {
			members[i], from = groupByTime.memberAt(position), position
		}
		letters, err := e.readMembers(ctx, members)
		if err != nil {
			return err
		}
		if err := visit(letters); err != nil {
			return err
		}
	}
}

// repair gives a placeholder to each of these dead letters whose record was lost after its
// death. Otherwise it would be counted for ever, and could be neither seen nor removed.
func (e *Engine) repair(ctx context.Context, positions []string, topicAt map[string]string) error {
	var repairs []*script.Op
	ask := func(position string) *script.Op { return e.ns.ReadOp(groupByTime.memberAt(position).Ref()) }
	err := script.RunEach(ctx, e.ns.Runner, positions, ask, func(position string, a script.Answer) {
		m := groupByTime.memberAt(position)
		raw, _ := namespace.RawRecord(a)
		var present record.Record
		var placeholder []byte // It stays empty if another message has the id by now.
		switch err := present.Decode(m.Ref(), raw); {
		case errors.Is(err, record.ErrCorrupt):
			r := record.Placeholder(topicAt[position], m, a.Now.UnixMilli())
			r.DueMs = record.U48(position)
			r.BuryCorrupt(a.Now.UnixMilli())
			placeholder = r.Encode()
		case err != nil || present.Is(m):
			return
		}
		op := e.ns.Shards.Of(m.Ref()).Op(e.repairDead, topicAt[position], string(m), raw, placeholder)
		op.SizeBytes = len(raw)
		repairs = append(repairs, op)
	})
	if err != nil {
		return err
	}
	return e.ns.Run(ctx, repairs)
}
