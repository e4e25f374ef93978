package search

import (
	"context"
	"maps"
	"time"

	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Finding the oldest held message takes a look at each key queue. One call looks at
// about queuesInAll, divided among the sets that have something due, within these bounds.
const queuesInAll, minQueuesPerSet, maxQueuesPerSet = 8192, 16, 512

// Stats counts the live messages. Its work grows with the number of topics, never with the backlog.
func (f Finder) Stats(ctx context.Context) (message.Stats, error) {
	done, err := f.engine.awaitTurn(ctx, "")
	if err != nil {
		return message.Stats{}, err
	}
	defer done()
	sources, err := f.dueSets(ctx, "")
	if err != nil {
		return message.Stats{}, err
	}
	stats := message.Stats{Topics: map[string]message.Counts{}}
	if stats.Controls, err = f.Controls(ctx); err != nil {
		return message.Stats{}, err
	}
	var overdue []source
	ask := func(src source) *script.Op { return f.engine.ns.CountOp(src.shard, src.topic) }
	err = script.RunEach(ctx, f.engine.ns.Runner, sources, ask, func(src source, a script.Answer) {
		counts := namespace.Counts(a)
		if counts != (message.Counts{}) {
			stats.Counts, stats.Topics[src.topic] = sum(stats.Counts, counts), sum(stats.Topics[src.topic], counts)
		}
		if counts.Due > 0 {
			overdue = append(overdue, src)
		}
	})
	if err == nil {
		stats.OldestDue, err = f.engine.oldestDueByTopic(ctx, overdue)
	}
	if err != nil {
		return message.Stats{}, err
	}
	return stats, nil
}

// Controls returns the topics that are paused or limited.
func (f Finder) Controls(ctx context.Context) (map[string]message.Control, error) {
	controls, err := f.engine.ns.Controls(ctx)
	maps.DeleteFunc(controls, func(topic string, _ message.Control) bool { return !f.scope.Contains(topic) })
	return controls, err
}

func sum(a, b message.Counts) message.Counts {
	return message.Counts{Scheduled: a.Scheduled + b.Scheduled, Due: a.Due + b.Due, Delivering: a.Delivering + b.Delivering, Dead: a.Dead + b.Dead}
}

func (e *Engine) oldestDueByTopic(ctx context.Context, sources []source) (map[string]time.Time, error) {
	oldest := map[string]time.Time{}
	queues := min(max(queuesInAll/max(len(sources), 1), minQueuesPerSet), maxQueuesPerSet)
	oldestDue := e.oldestDue.With([]any{queues})
	oldestDue.MaxItems = maxQueuesPerSet / queues
	ask := func(src source) *script.Op {
		op := src.shard.Op(oldestDue, "", src.topic)
		op.Keys = []string{src.key(), src.shard.Set(keys.Held, src.topic)}
		return op
	}
	return oldest, script.RunEach(ctx, e.ns.Runner, sources, ask, func(src source, a script.Answer) {
		var dueMs int64
		a.Scan(&dueMs)
		due := record.TimeOf(dueMs)
		if known, seen := oldest[src.topic]; !due.IsZero() && (!seen || due.Before(known)) {
			oldest[src.topic] = due
		}
	})
}
