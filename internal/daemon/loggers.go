package daemon

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/observe/tracing"
)

// SetClientLoggers sends to logger what libraries would write to standard error. They
// keep their loggers in unguarded globals, so call this once, before any client exists.
//
// Their lines are for debugging only. They have no limit on their rate, and
// the calls that fail report the same causes themselves.
func SetClientLoggers(logger *slog.Logger) {
	redis.SetLogger(redisLogger{logger})
	rlog.SetLogger(rocketMQLogger{logger})
	log.SetFlags(0)
	log.SetOutput(standardLogger{logger})
	tracing.SetLoggers(logger)
}

type redisLogger struct{ logger *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.logger.DebugContext(ctx, "go-redis", "text", fmt.Sprintf(format, args...))
}

// rocketMQLogger drops a line's fields, which can hold whole messages.
type rocketMQLogger struct{ logger *slog.Logger }

func (l rocketMQLogger) Debug(text string, _ map[string]any) {
	l.logger.Debug("rocketmq-client-go", "text", text)
}
func (l rocketMQLogger) Info(text string, _ map[string]any)    { l.Debug(text, nil) }
func (l rocketMQLogger) Warning(text string, _ map[string]any) { l.Debug(text, nil) }
func (l rocketMQLogger) Error(text string, _ map[string]any)   { l.Debug(text, nil) }
func (l rocketMQLogger) Fatal(text string, _ map[string]any)   { l.Debug(text, nil) }
func (rocketMQLogger) Level(string)                            {}
func (rocketMQLogger) OutputPath(string) error                 { return nil }

// standardLogger takes the lines of package log, through which net/http's client complains.
type standardLogger struct{ logger *slog.Logger }

// Write cuts the line at its first quotation mark. net/http quotes any bytes that a webhook sends
// after its answer, and those can be the payload.
func (l standardLogger) Write(line []byte) (int, error) {
	text, _, _ := strings.Cut(string(line), `"`)
	l.logger.Debug("log", "text", strings.TrimSpace(text))
	return len(line), nil
}
