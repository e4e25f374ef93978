// Package tracing exports a span for a message's acceptance and for each attempt to send it, over OTLP.
// The trace context itself reaches the consumer without it: see package tracecontext.
package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/observe/build"
	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

// flushTimeout is how long a stop waits for the collector to take the last spans.
const flushTimeout = 2 * time.Second

// Tracer makes spans. A nil one makes none.
type Tracer struct {
	provider     *sdktrace.TracerProvider
	tracer       trace.Tracer
	exporter     *exporter
	startsTraces bool
}

// Start begins to export, or returns nil if the settings ask for no export. The collector need not be there.
func Start(ctx context.Context, settings Settings, logger *slog.Logger) (*Tracer, error) {
	if !settings.enabled {
		return nil, nil
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("delayd"), semconv.ServiceVersion(build.Version())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write it as NAME=VALUE,NAME=VALUE", err)
	}
	exporter, err := newExporter(ctx, settings, logger)
	if err != nil {
		return nil, fmt.Errorf("setting up the export of spans: %w", err)
	}
	// The batcher drops a span that finds its queue full, so a collector never holds up a message.
	options := []sdktrace.TracerProviderOption{sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)}
	if !settings.hasSampler {
		// Follow the submitters' traces, and start none. The SDK's default would trace every message.
		options = append(options, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())))
	}
	provider := sdktrace.NewTracerProvider(options...)
	logger.Info("exporting spans over OTLP", "grpc", settings.useGRPC)
	return &Tracer{
		provider: provider, exporter: exporter, startsTraces: settings.startsTraces,
		tracer: provider.Tracer("github.com/delayd/delayd", trace.WithSchemaURL(semconv.SchemaURL)),
	}, nil
}

// Stop exports the spans that wait, for as long as flushTimeout, and joins its goroutines.
func (t *Tracer) Stop() {
	if t == nil {
		return
	}
	// With a deadline, Shutdown would return in time but leave the export running.
	defer time.AfterFunc(flushTimeout, t.exporter.giveUp).Stop()
	_ = t.provider.Shutdown(context.Background()) // The exporter has logged what it lost.
}

// start returns a span in the given trace, or in a new one if that is zero. It is nil unless it is sampled.
func (t *Tracer) start(operation string, parent tracecontext.Context) trace.Span {
	ctx := propagation.TraceContext{}.Extract(context.Background(),
		propagation.MapCarrier{tracecontext.ParentProperty: parent.Parent, tracecontext.StateProperty: parent.State})
	if _, span := t.tracer.Start(ctx, operation, trace.WithSpanKind(trace.SpanKindProducer)); span.IsRecording() {
		return span
	}
	return nil
}

// end names a span and describes it, by OpenTelemetry's conventions for messaging, and ends it.
func end(span trace.Span, operation string, m *message.Message, attributes []attribute.KeyValue) {
	attributes = append(attributes, semconv.MessagingSystemNameKey.String("delayd"),
		semconv.MessagingOperationName(operation), semconv.MessagingMessageBodySize(len(m.Body)))
	// The topic of a message that was refused can be any text, of any length.
	if message.ValidateTopic(m.Topic) == nil {
		span.SetName(operation + " " + m.Topic)
		attributes = append(attributes, semconv.MessagingDestinationName(m.Topic))
	}
	span.SetAttributes(attributes...)
	span.End()
}

// identity returns the attributes by which a user finds the message, with capacity for the span's others.
func identity(id, deliveryID string, dueAt time.Time) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, 12), semconv.MessagingMessageID(id))
	if deliveryID == "" { // A remembered cancel stopped it, so it was never stored.
		return attributes
	}
	return append(attributes, attribute.String("delayd.delivery_id", deliveryID), attribute.Int64("delayd.due_at_ms", dueAt.UnixMilli()))
}

// traceparent returns the W3C header value that makes a later span a child of this one.
func traceparent(span trace.Span) string {
	c := span.SpanContext()
	return "00-" + c.TraceID().String() + "-" + c.SpanID().String() + "-" + c.TraceFlags().String()
}
