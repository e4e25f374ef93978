package telemetry

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/message"
)

const (
	// scrapeTimeout is within the 10 s that Prometheus waits by default.
	scrapeTimeout = 8 * time.Second
	// Counting thousands of topics takes Redis seconds. So the result of a count that took over
	// slowCount is reused, even if it failed, for restAfterCount times as long as it took.
	slowCount      = 100 * time.Millisecond
	restAfterCount = 20
)

// Store is the part of the store that a scrape reads.
type Store interface {
	Overview(ctx context.Context) (redisstore.Overview, error)
	Stats(ctx context.Context) (message.Stats, error)
	Durability() *durability.Monitor
	Now() time.Time
}

// storeCollector reads Redis at each scrape. It leaves out what it can't read, since a zero would hide a backlog.
type storeCollector struct {
	store Store
	meter *Meter

	up, nodes, shards, owned, unowned, success, messages, overdue, overdueAge *prometheus.Desc

	// mu also keeps concurrent scrapes from counting at once.
	mu       sync.Mutex
	counted  []prometheus.Metric
	keepTill time.Time
}

func newStoreCollector(store Store, meter *Meter) *storeCollector {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &storeCollector{
		store: store, meter: meter,
		up:       gauge("delayd_redis_up", "1 if every shard in Redis answered this scrape, and otherwise 0."),
		nodes:    gauge("delayd_nodes", "The namespace's nodes that are alive."),
		shards:   gauge("delayd_shards", "The namespace's shards."),
		owned:    gauge("delayd_shards_owned", "The shards that this node delivers from."),
		unowned:  gauge("delayd_shards_unowned", "The namespace's shards that no node delivers from."),
		success:  gauge("delayd_count_success", "1 if this scrape has the counts of messages, and 0 if Redis answers but they could not be read in time."),
		messages: gauge("delayd_messages", "The namespace's live messages, by state: scheduled, delivering or dead.", "topic", "state"),
		overdue:  gauge("delayd_overdue_messages", "The namespace's scheduled messages whose due time has passed.", "topic", "control"),
		overdueAge: gauge("delayd_oldest_overdue_age_seconds",
			"How long ago the oldest of the namespace's overdue messages was due.", "topic", "control"),
	}
}

func (c *storeCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.up, c.nodes, c.shards, c.owned, c.unowned, c.success, c.messages, c.overdue, c.overdueAge} {
		descriptions <- d
	}
}

func (c *storeCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	view, err := c.store.Overview(ctx)
	metrics <- gaugeOf(c.up, oneIf(err == nil))
	if err != nil {
		return
	}
	self := c.meter.nodeID()
	var owned, unowned float64
	for _, owner := range view.Owners {
		owned, unowned = owned+oneIf(owner != "" && owner == self), unowned+oneIf(owner == "")
	}
	metrics <- gaugeOf(c.nodes, float64(len(view.Reports)))
	metrics <- gaugeOf(c.shards, float64(len(view.Owners)))
	metrics <- gaugeOf(c.owned, owned)
	metrics <- gaugeOf(c.unowned, unowned)
	for _, metric := range c.count(ctx) {
		metrics <- metric
	}
}

func (c *storeCollector) count(ctx context.Context) []prometheus.Metric {
	c.mu.Lock()
	defer c.mu.Unlock()
	started := time.Now()
	if started.Before(c.keepTill) {
		return c.counted
	}
	stats, err := c.store.Stats(ctx)
	c.counted = []prometheus.Metric{gaugeOf(c.success, oneIf(err == nil))}
	if err == nil {
		c.counted = append(c.counted, c.gaugesOf(stats, c.store.Now())...)
	}
	if took := time.Since(started); took >= slowCount {
		c.keepTill = time.Now().Add(restAfterCount * took)
	}
	return c.counted
}

func (c *storeCollector) gaugesOf(stats message.Stats, now time.Time) (gauges []prometheus.Metric) {
	type byState struct {
		topic string
		state message.State
	}
	type byControl struct{ topic, control string }
	counts, overdue, ages := map[byState]int{}, map[byControl]int{}, map[byControl]time.Duration{}
	// In order, so that nodes that start together give labels to the same topics.
	for _, topic := range slices.Sorted(maps.Keys(stats.Topics)) {
		label, n := c.meter.topic(topic).label, stats.Topics[topic]
		counts[byState{label, message.Scheduled}] += n.Scheduled
		counts[byState{label, message.Delivering}] += n.Delivering
		counts[byState{label, message.Dead}] += n.Dead
		key := byControl{label, controlLabel(stats.Controls[topic])}
		overdue[key] += n.Due
		if due, late := stats.OldestDue[topic]; late {
			ages[key] = max(ages[key], now.Sub(due))
		}
	}
	for key, count := range counts {
		gauges = append(gauges, gaugeOf(c.messages, float64(count), key.topic, string(key.state)))
	}
	for key, count := range overdue {
		gauges = append(gauges,
			gaugeOf(c.overdue, float64(count), key.topic, key.control),
			gaugeOf(c.overdueAge, ages[key].Seconds(), key.topic, key.control))
	}
	return gauges
}

// controlLabel lets an alert leave out what an operator holds back on purpose.
func controlLabel(control message.Control) string {
	switch {
	case control.Paused:
		return "paused"
	case control.PerSecond > 0:
		return "limited"
	}
	return "none"
}

func gaugeOf(description *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}
