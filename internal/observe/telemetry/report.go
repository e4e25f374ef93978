package telemetry

import (
	"encoding/json"
	"fmt"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/delayd/delayd/internal/observe/overview"
)

const (
	// readingGap bounds the readings that are kept, however often the node reports.
	readingGap         = time.Second
	maxReportedBrokers = 256
	// maxReportedRunes bounds each text of a report that a client or a broker had a hand in.
	maxReportedRunes = 600
)

// reading is the node's totals at one time.
type reading struct {
	at                          time.Time
	accepted, cancelled, failed uint64
	// lateness counts the deliveries within each of latenessBuckets. The last bucket counts them all.
	lateness [len(latenessBuckets)]uint64
}

func (m *Meter) read() reading {
	r := reading{at: time.Now(), accepted: m.totals.accepted.Load(), cancelled: m.totals.cancelled.Load(), failed: m.totals.failed.Load()}
	var metric dto.Metric
	_ = m.lateness.Write(&metric) // A histogram's never fails.
	for i, bucket := range metric.GetHistogram().GetBucket() {
		r.lateness[i] = bucket.GetCumulativeCount()
	}
	r.lateness[len(r.lateness)-1] = metric.GetHistogram().GetSampleCount()
	return r
}

// Report returns an [overview.Report] as JSON. The store keeps it in Redis, so that any node can
// show the rates and the health of all.
func (m *Meter) Report(node string, redisNow time.Time) []byte {
	from, to := m.window(node)
	// A node that has just started would otherwise show a huge rate for its first message.
	seconds := max(to.at.Sub(from.at), readingGap).Seconds()
	last := len(latenessBuckets) - 1
	brokers := m.brokers()
	report := overview.Report{
		Identity: m.identity, ClockSkewMs: to.at.Round(0).Sub(redisNow).Milliseconds(),
		Brokers: brokers[:min(len(brokers), maxReportedBrokers)], Intakes: m.intakes(redisNow),
		Rates: overview.Rates{
			Accepted:  float64(to.accepted-from.accepted) / seconds,
			Cancelled: float64(to.cancelled-from.cancelled) / seconds,
			Delivered: float64(to.lateness[last]-from.lateness[last]) / seconds,
			Failed:    float64(to.failed-from.failed) / seconds,
		},
	}
	report.StartedAtMs = redisNow.Add(-to.at.Sub(m.started)).UnixMilli()
	var lower uint64
	for i, bound := range latenessBuckets {
		if within := to.lateness[i] - from.lateness[i]; within > lower {
			report.Lateness = append(report.Lateness, overview.Bucket{UpToMs: bound * 1000, Count: within - lower})
			lower = within
		}
	}
	text, _ := json.Marshal(report) // It holds nothing that JSON can't.
	return text
}

// ReportIntakes adds the gateway and the relay to the reports. They need the store, which needs the
// meter, so they can't be given to [NewMeter]. Call it before the node runs.
func (m *Meter) ReportIntakes(intakes func(redisNow time.Time) overview.Intakes) { m.intakes = intakes }

// Node returns the node's id and identity. The id is empty until the first report.
func (m *Meter) Node() overview.Node {
	return overview.Node{ID: m.nodeID(), Reported: &overview.Reported{Identity: m.identity}}
}

// refusal returns nil if there has been none, and so at is zero.
func refusal(at, redisNow time.Time, topic, reason string) *overview.Refusal {
	if at.IsZero() {
		return nil
	}
	return &overview.Refusal{AtMs: redisNow.Add(-time.Since(at)).UnixMilli(), Topic: shorten(topic), Reason: shorten(reason)}
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxReportedRunes, text) }

// window takes a reading, and returns it with the one from which rates are counted: the latest that
// is at least [overview.Window] older, or else the first.
func (m *Meter) window(node string) (from, to reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.node, to = node, m.read()
	for len(m.readings) > 1 && to.at.Sub(m.readings[1].at) >= overview.Window {
		m.readings = m.readings[1:]
	}
	if to.at.Sub(m.readings[len(m.readings)-1].at) >= readingGap {
		m.readings = append(m.readings, to)
	}
	return m.readings[0], to
}

func (m *Meter) nodeID() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.node
}
