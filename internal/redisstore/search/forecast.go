package search

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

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
