package telemetry

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

var (
	latenessBuckets = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 21600, 86400}
	requestBuckets  = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
)

// Meter counts what one node does. The store reports to it as its observer, and [Meter.Sender]
// measures the scheduler's sends.
type Meter struct {
	identity overview.Identity
	started  time.Time
	brokers  func() []overview.Broker
	intakes  func(redisNow time.Time) overview.Intakes

	accepted, cancelled, attempts *prometheus.CounterVec
	lateness, roundTrips          prometheus.Histogram
	sends                         *prometheus.HistogramVec
	topics                        topics
	// totals are over all topics, for [Meter.Report].
	totals struct{ accepted, cancelled, failed atomic.Uint64 }

	mu sync.Mutex
	// node is this node's id, which the store gives with the first report.
	node     string
	readings []reading
}

// NewMeter takes a function that gives the health of the node's brokers, for its reports.
func NewMeter(identity overview.Identity, brokers func() []overview.Broker) *Meter {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Meter{
		identity: identity, started: time.Now(), brokers: brokers,
		intakes:   func(time.Time) overview.Intakes { return overview.Intakes{} },
		accepted:  counter("delayd_messages_accepted_total", "Messages that this node stored, including replacements and ticks but not duplicates.", "topic"),
		cancelled: counter("delayd_messages_cancelled_total", "Messages that this node cancelled.", "topic"),
		attempts:  counter("delayd_attempts_total", "This node's delivery attempts, by outcome: delivered, failed, unavailable or refused.", "topic", "outcome"),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "delayd_lateness_seconds", Help: "Time from a message's due time until its destination accepted it, including pauses and retries.", Buckets: latenessBuckets[:],
		}),
		roundTrips: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "delayd_redis_request_duration_seconds", Help: "Duration of the round trips that run scripts in Redis, including the wait for durability.", Buckets: requestBuckets,
		}),
		sends: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "delayd_send_duration_seconds", Help: "Time from the start of a send until a broker or webhook answered or timed out.", Buckets: requestBuckets,
		}, []string{"endpoint"}),
		topics:   topics{byLabel: map[string]*topicSeries{}},
		readings: []reading{{at: time.Now()}},
	}
}

// Collectors returns the meter's metrics, and those that a scrape reads from the store.
func (m *Meter) Collectors(store Store) []prometheus.Collector {
	reader := &storeReader{store: store, meter: m}
	return []prometheus.Collector{
		m.accepted, m.cancelled, m.attempts, m.lateness, m.sends, m.roundTrips,
		onScrape(reader.collectNamespace), onScrape(reader.collectDurability),
	}
}

// Accepted counts messages that were stored.
func (m *Meter) Accepted(topic string, count int) {
	if count > 0 { // A topic whose messages are all refused gets no label.
		m.topic(topic).accepted.Add(float64(count))
		m.totals.accepted.Add(uint64(count))
	}
}

// Cancelled counts messages that were cancelled.
func (m *Meter) Cancelled(topic string, count int) {
	m.topic(topic).cancelled.Add(float64(count))
	m.totals.cancelled.Add(uint64(count))
}

// RoundTrip records the time of one call to Redis.
func (m *Meter) RoundTrip(took time.Duration) {
	m.roundTrips.Observe(took.Seconds())
}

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
