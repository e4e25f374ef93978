package daemon

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
)

// SetClientLoggers sends the logs of go-redis to logger. It keeps its own in an
// unguarded global, so call this once, before any client exists.
func SetClientLoggers(logger *slog.Logger) { redis.SetLogger(redisLogger{logger}) }

type redisLogger struct{ logger *slog.Logger }

// Printf logs for debugging only: go-redis has no levels and reports every
// failed dial, and the calls that fail report the same cause themselves.
func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.logger.DebugContext(ctx, "go-redis", "text", fmt.Sprintf(format, args...))
}
