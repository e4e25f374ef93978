package daemon

import (
	"context"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// sender is what the scheduler sends through: the router, with what a node adds to it.
type sender struct {
	*dispatch.Router
	// measured sends through the router, with metrics and traces.
	measured scheduler.Sender
	// inbox and delivered may be nil.
	inbox     *relay.Relay
	delivered func(*message.Delivery)
}

// Capacity is zero while the relay holds the topic back, to catch up with its cancels.
func (s sender) Capacity(topic string) int {
	if s.inbox != nil && s.inbox.Holds(topic) {
		return 0
	}
	return s.measured.Capacity(topic)
}

// Send also calls delivered for each message that is accepted.
func (s sender) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	if s.delivered == nil {
		s.measured.Send(ctx, batch, report)
		return
	}
	s.measured.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		if outcome.Verdict == message.Accepted {
			for _, i := range indexes {
				s.delivered(&batch[i])
			}
		}
		report(outcome, indexes...)
	})
}
