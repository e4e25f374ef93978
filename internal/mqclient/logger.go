package mqclient

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// SetLogger sends the logs of rocketmq-client-go to logger, without the
// messages that it would print whole. They go at the debug level, since a
// failure that matters is also returned by a call. A panic in one of the
// library's goroutines, which it would swallow, is logged as an error.
//
// The library has one logger for the process, and no lock on it: call this
// first thing in main.
func SetLogger(logger *slog.Logger) {
	rlog.SetLogger(clientLogger{logger})
	primitive.DefaultPanicHandler = func(cause any) {
		logger.Error("the RocketMQ client panicked", "panic", cause)
	}
}

// clientLogger is an [rlog.Logger].
type clientLogger struct {
	logger *slog.Logger
}

func (l clientLogger) Debug(text string, fields map[string]any) { l.log(slog.LevelDebug, text, fields) }
func (l clientLogger) Info(text string, fields map[string]any)  { l.log(slog.LevelDebug, text, fields) }
func (l clientLogger) Warning(text string, fields map[string]any) {
	l.log(slog.LevelDebug, text, fields)
}
func (l clientLogger) Error(text string, fields map[string]any) { l.log(slog.LevelDebug, text, fields) }
func (l clientLogger) Fatal(text string, fields map[string]any) { l.log(slog.LevelError, text, fields) }

// The level and the output are the slog handler's to choose.
func (clientLogger) Level(string)            {}
func (clientLogger) OutputPath(string) error { return nil }

func (l clientLogger) log(level slog.Level, text string, fields map[string]any) {
	ctx := context.Background()
	if !l.logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("component", "rocketmq-client")}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if loggable(name, fields[name]) {
			attrs = append(attrs, slog.Any(name, fields[name]))
		}
	}
	l.logger.LogAttrs(ctx, level, text, attrs...) //nolint:sloglint // The text is the library's.
}

// loggable admits only plain values: the library's structures may hold a
// payload, and other goroutines change them.
func loggable(name string, value any) bool {
	switch value.(type) {
	case string:
		return name != "message" && name != rlog.LogKeyMessages
	case error, bool, int, int16, int32, int64, float64, *primitive.MessageQueue:
		return true
	}
	return false
}
