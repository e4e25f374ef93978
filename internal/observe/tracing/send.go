package tracing

import (
	"context"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

const sendOperation = "send"

// Sender wraps a sender, to make a span of each attempt on a message that has a trace.
// The consumer then gets that span as its parent, in the place of the submitter's.
func (t *Tracer) Sender(sender scheduler.Sender) scheduler.Sender {
	if t == nil {
		return sender
	}
	return tracedSender{sender, t}
}

type tracedSender struct {
	scheduler.Sender
	tracer *Tracer
}

func (s tracedSender) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	var spans []trace.Span
	for i := range batch {
		parent := tracecontext.FromProperties(batch[i].Properties)
		if parent.Parent == "" {
			continue
		}
		span := s.tracer.start(sendOperation, parent)
		if span == nil {
			continue
		}
		// The store's own message must stay as it was submitted, for the next attempt.
		if spans == nil {
			spans, batch = make([]trace.Span, len(batch)), slices.Clone(batch)
		}
		spans[i], batch[i].Properties = span, maps.Clone(batch[i].Properties)
		batch[i].Properties[tracecontext.ParentProperty] = traceparent(span)
	}
	if spans == nil {
		s.Sender.Send(ctx, batch, report)
		return
	}
	s.Sender.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		for _, i := range indexes {
			// A message that was skipped had no attempt, and a span that never ends is not exported.
			if spans[i] != nil && outcome.Verdict != message.Skipped {
				endAttempt(spans[i], &batch[i], outcome)
			}
		}
		report(outcome, indexes...)
	})
}

func endAttempt(span trace.Span, d *message.Delivery, outcome message.Outcome) {
	attributes := append(identity(d.ID, d.DeliveryID, d.DueAt), semconv.MessagingOperationTypeSend, attribute.Int("delayd.attempt", d.Attempt))
	if outcome.Endpoint != "" {
		attributes = append(attributes, attribute.String("delayd.endpoint", validText(outcome.Endpoint)))
	}
	if outcome.Verdict != message.Accepted {
		attributes = append(attributes, semconv.ErrorTypeKey.String(failureType(outcome.Verdict)), attribute.Bool("delayd.maybe_sent", outcome.MaybeSent))
		var cause string
		if outcome.Err != nil {
			cause = validText(outcome.Err.Error())
		}
		span.SetStatus(codes.Error, cause)
	}
	end(span, sendOperation, &d.Message, attributes)
}

func failureType(verdict message.Verdict) string {
	switch verdict {
	case message.Unavailable:
		return "unavailable"
	case message.Refused:
		return "refused"
	default:
		return "failed"
	}
}

// validText repairs text that came from a destination. One string that isn't UTF-8 would fail the export of a whole batch.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
