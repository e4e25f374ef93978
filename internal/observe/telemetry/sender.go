package telemetry

import (
	"context"
	"time"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// Sender wraps a sender to measure each attempt. now should be Redis's clock, which set the due times.
func (m *Meter) Sender(sender scheduler.Sender, now func() time.Time) scheduler.Sender {
	return meteredSender{sender, m, now}
}

type meteredSender struct {
	scheduler.Sender
	meter *Meter
	now   func() time.Time
}

func (s meteredSender) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	started := time.Now()
	s.Sender.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		if outcome.Verdict != message.Skipped && len(indexes) > 0 {
			s.measure(batch, outcome, indexes, time.Since(started))
		}
		report(outcome, indexes...)
	})
}

func (s meteredSender) measure(batch []message.Delivery, outcome message.Outcome, indexes []int, took time.Duration) {
	m := s.meter
	m.topic(batch[0].Topic).attempts[outcome.Verdict].Add(float64(len(indexes)))
	// A send that never left would make a broker that is down look fast.
	if outcome.Endpoint != "" && (!outcome.Down || outcome.MaybeSent) {
		m.sends.WithLabelValues(outcome.Endpoint).Observe(took.Seconds())
	}
	if outcome.Verdict != message.Accepted {
		m.totals.failed.Add(uint64(len(indexes)))
		return
	}
	now := s.now()
	for _, i := range indexes {
		m.lateness.Observe(max(now.Sub(batch[i].DueAt), 0).Seconds())
	}
}
