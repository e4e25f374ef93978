package redisstore

import (
	"context"
	"slices"
	"time"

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

// Forecast is of one topic, or of all if that is empty. Step is whole milliseconds.
func (s View) Forecast(ctx context.Context, topic string, step time.Duration, steps int) (message.Forecast, error) {
	if topic != "" {
		if err := message.ValidateTopic(topic); err != nil {
			return message.Forecast{}, err
		}
	} else {
		if err := s.beginWide(ctx); err != nil {
			return message.Forecast{}, err
		}
		defer s.endWide()
	}
	topics, err := s.topicsInScope(ctx, topic)
	if err != nil {
		return message.Forecast{}, err
	}
	now, stepMs := s.Now(), step.Milliseconds()
	startMs := now.UnixMilli() / stepMs * stepMs
	forecast, counts, work := message.Forecast{Now: now, Start: timeOf(startMs), Step: step}, make([]int, steps+1), 0
	ask := func(src source) *op {
		return &op{script: s.scripts.forecast, shard: src.shard, args: []any{startMs, stepMs, steps}, keys: []string{src.shard.set(setDue, src.topic)}}
	}
	for sets := range slices.Chunk(s.sources(topics, setDue), forecastSetsAtOnce) {
		if work >= maxForecastWork {
			forecast.Partial = true
			break
		}
		err := askEach(ctx, s.Store, sets, ask, func(_ source, a answer) {
			for pair := range slices.Chunk(a.numbers, 2) {
				counts[pair[0]] += int(pair[1])
			}
			forecast.Partial, work = forecast.Partial || a.code == codeLimited, work+1+len(a.numbers)/2
		})
		if err != nil {
			return message.Forecast{}, err
		}
	}
	forecast.Counts, forecast.Later = counts[:steps], counts[steps]
	return forecast, nil
}
