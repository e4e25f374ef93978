package tracing

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/grpclog"
)

// maxErrorRunes bounds what a collector's answer adds to the log.
const maxErrorRunes = 300

// exporter wraps the SDK's OTLP exporter, to log its failures sparingly and without secrets, and to
// let a stopping node abandon a collector that hangs.
type exporter struct {
	sdktrace.SpanExporter
	logger   *slog.Logger
	secrets  []string
	failures rate.Sometimes

	// giveUp ends alive. That fails the export in flight, and any later one at once.
	alive  context.Context
	giveUp context.CancelFunc
}

func newExporter(ctx context.Context, s Settings, logger *slog.Logger) (e *exporter, err error) {
	e = &exporter{logger: logger, secrets: s.secrets, failures: rate.Sometimes{Interval: time.Minute}}
	var grpcOptions []otlptracegrpc.Option
	var httpOptions []otlptracehttp.Option
	if !s.hasEndpoint { // The standard's default is plain HTTP to localhost, but the SDK's is TLS.
		grpcOptions, httpOptions = append(grpcOptions, otlptracegrpc.WithInsecure()), append(httpOptions, otlptracehttp.WithInsecure())
	}
	if s.useGRPC {
		e.SpanExporter, err = otlptracegrpc.New(ctx, grpcOptions...)
	} else {
		e.SpanExporter, err = otlptracehttp.New(ctx, httpOptions...)
	}
	if err != nil {
		return nil, err
	}
	e.alive, e.giveUp = context.WithCancel(context.Background()) //nolint:gosec // It has no parent that would keep it alive.
	return e, nil
}

// ExportSpans logs a failure itself and returns nil, because the SDK would log every single one.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.alive, cancel)()
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.failures.Do(func() {
			e.logger.Warn("spans were lost; check the collector and OTEL_EXPORTER_OTLP_*. At most one a minute is logged",
				"spans", len(spans), "error", e.redact(err))
		})
	}
	return nil
}

// redact hides the secrets, which an error or a collector's refusal may quote.
func (e *exporter) redact(err error) string {
	text := err.Error()
	for _, secret := range e.secrets {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	return fmt.Sprintf("%.*s", maxErrorRunes, text)
}

// SetLoggers sends the logs of OpenTelemetry and gRPC to logger. They keep
// their own in globals, so call this once, before any tracer exists.
func SetLoggers(logger *slog.Logger) {
	otel.SetLogger(logr.FromSlogHandler(logger.With("library", "opentelemetry").Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("OpenTelemetry met an error", "error", err) }))
	// An export that fails reports the same cause itself.
	debugging := slog.NewLogLogger(logger.With("library", "grpc").Handler(), slog.LevelDebug)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, debugging.Writer()))
}
