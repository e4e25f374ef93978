package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

// maxErrorRunes bounds what a collector's answer adds to the log.
const maxErrorRunes = 300

// exporter is OTLP's, with failures that are logged sparingly, and a way to give up.
type exporter struct {
	sdktrace.SpanExporter
	logger   *slog.Logger
	secrets  []string
	failures rate.Sometimes

	wanted context.Context
	// giveUp ends the export in flight, and fails any later one at once.
	giveUp context.CancelFunc
}

func newExporter(ctx context.Context, s Settings, logger *slog.Logger) (e *exporter, err error) {
	e = &exporter{logger: logger, secrets: s.secrets, failures: rate.Sometimes{Interval: time.Minute}}
	switch s.protocol {
	case grpcProtobuf:
		e.SpanExporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(s.endpoint))
	case httpJSON:
		e.SpanExporter, err = otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(s.endpoint), otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
	default:
		e.SpanExporter, err = otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(s.endpoint))
	}
	if err != nil {
		return nil, err
	}
	e.wanted, e.giveUp = context.WithCancel(context.Background()) //nolint:gosec // It has no parent that would keep it alive.
	return e, nil
}

// ExportSpans returns no error, which the SDK would hand to a global that logs every one.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.wanted, cancel)()
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.failures.Do(func() {
			e.logger.Warn("spans were lost; check the collector and OTEL_EXPORTER_OTLP_*. At most one a minute is logged",
				"spans", len(spans), "error", e.redact(err))
		})
	}
	return nil
}

// redact hides the headers, which a collector's refusal may quote.
func (e *exporter) redact(err error) string {
	text := err.Error()
	for _, secret := range e.secrets {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	return fmt.Sprintf("%.*s", maxErrorRunes, text)
}
