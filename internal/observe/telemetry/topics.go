package telemetry

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/message"
)

const (
	// maxTopicLabels is how many topics have series of their own: the first that the node meets.
	maxTopicLabels = 100
	// otherTopics stands for the rest. No topic can have this name.
	otherTopics = "(other)"
)

var outcomeLabels = map[message.Verdict]string{
	message.Accepted: "delivered", message.Failed: "failed", message.Unavailable: "unavailable", message.Refused: "refused",
}

// topicSeries are the counters under one label.
type topicSeries struct {
	label               string
	accepted, cancelled prometheus.Counter
	attempts            map[message.Verdict]prometheus.Counter
}

type topics struct {
	mu      sync.RWMutex
	byLabel map[string]*topicSeries
}

// find returns the topic's label, and its series or nil if it has none yet. The caller holds mu.
func (t *topics) find(topic string) (label string, series *topicSeries) {
	series = t.byLabel[topic]
	if series == nil && len(t.byLabel) >= maxTopicLabels {
		return otherTopics, t.byLabel[otherTopics]
	}
	return topic, series
}

// topic returns a topic's counters. It creates them all at once, at zero, so that Prometheus sees
// the first failure as an increase.
func (m *Meter) topic(topic string) *topicSeries {
	t := &m.topics
	t.mu.RLock()
	_, series := t.find(topic)
	t.mu.RUnlock()
	if series != nil {
		return series
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	label, series := t.find(topic)
	if series != nil {
		return series
	}
	label = strings.Clone(label) // The topic may be a piece of a large request or record.
	series = &topicSeries{
		label: label, accepted: m.accepted.WithLabelValues(label), cancelled: m.cancelled.WithLabelValues(label),
		attempts: map[message.Verdict]prometheus.Counter{},
	}
	for verdict, outcome := range outcomeLabels {
		series.attempts[verdict] = m.attempts.WithLabelValues(label, outcome)
	}
	t.byLabel[label] = series
	return series
}
