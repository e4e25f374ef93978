package search

import (
	"context"
	"maps"
	"slices"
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

const (
	// A set can take two commands a step, and a pipeline holds Redis like one
	// script. So few go at a time, and deliveries get their turn in between.
	forecastSetsAtOnce = 8
	// maxForecastWork bounds the sets, and the steps with a message in each, of one forecast.
	maxForecastWork = 100_000
	// maxCountedOnKvrocks bounds the members of one set, since Kvrocks visits each that it counts.
	maxCountedOnKvrocks = 2048
)

// Forecast counts the messages that fall due in each of the coming steps of time. It is of
// one topic, or of all if that is empty. A step is whole milliseconds.
func (f Finder) Forecast(ctx context.Context, topic string, step time.Duration, steps int) (message.Forecast, error) {
	if topic != "" {
		if err := message.ValidateTopic(topic); err != nil {
			return message.Forecast{}, err
		}
	}
	done, err := f.engine.awaitTurn(ctx, topic)
	if err != nil {
		return message.Forecast{}, err
	}
	defer done()
	sources, err := f.dueSets(ctx, topic)
	if err != nil {
		return message.Forecast{}, err
	}
	now, stepMs := f.engine.ns.Now(), step.Milliseconds()
	startMs := now.UnixMilli() / stepMs * stepMs
	forecast := message.Forecast{Now: now, Start: record.TimeOf(startMs), Step: step}
	counts, work := make([]int, steps+1), 0
	ask := func(src source) *script.Op {
		op := src.shard.Op(f.engine.forecast, "", startMs, stepMs, steps)
		op.Keys = []string{src.key()}
		return op
	}
	receive := func(_ source, a script.Answer) {
		forecast.Partial = forecast.Partial || a.Code == script.Limited
		for work++; a.More(); work++ {
			var step, count int
			a = a.Scan(&step, &count)
			counts[step] += count
		}
	}
	for sets := range slices.Chunk(sources, forecastSetsAtOnce) {
		if work >= maxForecastWork {
			forecast.Partial = true
			break
		}
		if err := script.RunEach(ctx, f.engine.ns.Runner, sets, ask, receive); err != nil {
			return message.Forecast{}, err
		}
	}
	forecast.Counts, forecast.Later = counts[:steps], counts[steps]
	return forecast, nil
}
