package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const throttleInterval = 5 * time.Second

// throttle returns a logger that passes on each message at most once in throttleInterval.
// The attribute "unlogged" counts the repeats that were dropped since the last one.
func throttle(log *slog.Logger) *slog.Logger {
	return slog.New(&throttler{Handler: log.Handler(), messages: map[string]throttled{}})
}

type throttler struct {
	slog.Handler
	mu       sync.Mutex
	messages map[string]throttled
}

type throttled struct {
	quietUntil time.Time
	dropped    int
}

func (t *throttler) Handle(ctx context.Context, record slog.Record) error {
	t.mu.Lock()
	last := t.messages[record.Message]
	if record.Time.Before(last.quietUntil) {
		t.messages[record.Message] = throttled{last.quietUntil, last.dropped + 1}
		t.mu.Unlock()
		return nil
	}
	t.messages[record.Message] = throttled{quietUntil: record.Time.Add(throttleInterval)}
	t.mu.Unlock()
	record.AddAttrs(slog.Int("unlogged", last.dropped))
	return t.Handler.Handle(ctx, record)
}
