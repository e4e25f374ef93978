package tracing

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

// Accept starts the span of a submit or a replacement, and returns the message to store and a function
// that ends the span. The function is nil if the message isn't traced. A message that had no trace
// context gets the span as its context, so that its deliveries join the same trace.
func (t *Tracer) Accept(operation string, m message.Message) (message.Message, func(*message.Result)) {
	if t == nil {
		return m, nil
	}
	parent := tracecontext.FromProperties(m.Properties)
	if parent.Parent == "" && !t.startsTraces {
		return m, nil
	}
	span := t.start(operation, parent)
	if span == nil {
		return m, nil
	}
	traced := m // Only this copy escapes to the heap, so an untraced message costs no allocation.
	if parent.Parent == "" {
		tracecontext.Context{Parent: traceparent(span)}.AddTo(&traced)
	}
	return traced, func(result *message.Result) { endAcceptance(span, operation, &traced, result) }
}

// endAcceptance ends the span. It leaves out an error's text, which can quote any field.
func endAcceptance(span trace.Span, operation string, m *message.Message, result *message.Result) {
	var attributes []attribute.KeyValue
	if result.Err == nil {
		attributes = append(identity(result.ID, result.DeliveryID, result.DueAt), attribute.Bool("delayd.duplicate", result.Duplicate))
	} else {
		// The API's code for a refusal, and unavailable for any failure of the store.
		problem := wire.ProblemOf(result.Err)
		code := problem.Code
		if code == wire.CodeInternal {
			code = wire.CodeUnavailable
		}
		attributes = append(attributes, semconv.ErrorTypeKey.String(code))
		span.SetStatus(codes.Error, problem.Field)
	}
	end(span, operation, m, append(attributes, semconv.MessagingOperationTypeCreate))
}
