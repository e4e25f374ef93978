package tracing

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"google.golang.org/grpc/grpclog"
)

// SetLoggers sends the logs of OpenTelemetry and gRPC to logger. They keep
// their own in globals, so call this once, before any tracer exists.
func SetLoggers(logger *slog.Logger) {
	otel.SetLogger(logr.FromSlogHandler(logger.With("library", "opentelemetry").Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("OpenTelemetry met an error", "error", err) }))
	// An export that fails reports the same cause itself.
	debugging := slog.NewLogLogger(logger.With("library", "grpc").Handler(), slog.LevelDebug)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, debugging.Writer()))
}
