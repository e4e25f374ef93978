package tracing

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// Store makes a span of each acceptance.
type Store struct {
	*redisstore.Store
	// Tracer may be nil.
	Tracer *Tracer
}

// Submit is [redisstore.Store.Submit].
func (s Store) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return submit(ctx, s.Tracer, s.Store.Submit, messages, func(m *message.Message) *message.Message { return m })
}

// SubmitRequests is [redisstore.Store.SubmitRequests].
func (s Store) SubmitRequests(ctx context.Context, requests ...redisstore.Request) []message.Result {
	return submit(ctx, s.Tracer, s.Store.SubmitRequests, requests, func(r *redisstore.Request) *message.Message { return &r.Message })
}

// submit stores a batch, with a span for each of its messages that is traced.
func submit[T any](ctx context.Context, t *Tracer, store func(context.Context, ...T) []message.Result, batch []T, messageOf func(*T) *message.Message) []message.Result {
	var spans []trace.Span
	for i := range batch {
		if span, m := t.accept(schedule, messageOf(&batch[i])); span != nil {
			if spans == nil {
				spans, batch = make([]trace.Span, len(batch)), slices.Clone(batch)
			}
			spans[i], *messageOf(&batch[i]) = span, *m
		}
	}
	results := store(ctx, batch...)
	for i, span := range spans {
		if span != nil {
			endAcceptance(span, schedule, messageOf(&batch[i]), &results[i])
		}
	}
	return results
}

// Replace is [redisstore.Store.Replace].
func (s Store) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	span, traced := s.Tracer.accept(replace, &m)
	if span == nil {
		return s.Store.Replace(ctx, m)
	}
	status, created, err = s.Store.Replace(ctx, *traced)
	endAcceptance(span, replace, traced, &message.Result{Status: status, Err: err})
	return status, created, err
}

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

// accept returns nil, or a span and the message to store. That has the span as its context if it had none.
func (t *Tracer) accept(operation string, m *message.Message) (trace.Span, *message.Message) {
	if t == nil {
		return nil, nil
	}
	parent := tracecontext.FromProperties(m.Properties)
	if parent.Parent == "" && !t.startsTraces {
		return nil, nil
	}
	span := t.start(operation, parent)
	if span == nil || parent.Parent != "" {
		return span, m
	}
	first := *m
	tracecontext.Context{Parent: traceparent(span)}.AddTo(&first)
	return span, &first
}

// endAcceptance leaves out an error's text, which can quote any field.
func endAcceptance(span trace.Span, operation string, m *message.Message, result *message.Result) {
	var attributes []attribute.KeyValue
	if result.Err == nil {
		attributes = append(identity(result.ID, result.DeliveryID, result.DueAt), attribute.Bool("delayd.duplicate", result.Duplicate))
	} else {
		// The API's code for a refusal, and one for every trouble of the store.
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
