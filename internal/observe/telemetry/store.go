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

// onScrape is a collector that reads its values at each scrape. One that reads Redis leaves out what
// it can't read, since a zero would hide a backlog.
type onScrape func(context.Context, chan<- prometheus.Metric)

// Describe declares no metrics, so the registry checks them as they are collected.
func (onScrape) Describe(chan<- *prometheus.Desc) {}

func (collect onScrape) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	collect(ctx, metrics)
}

type storeReader struct {
	store Store
	meter *Meter

	// mu also keeps concurrent scrapes from counting at once.
	mu       sync.Mutex
	counted  []prometheus.Metric
	keepTill time.Time
}

func (c *storeReader) collectDurability(ctx context.Context, metrics chan<- prometheus.Metric) {
	status, err := c.store.Durability().Status(ctx)
	if err != nil {
		return
	}
	metrics <- gauge("delayd_redis_replicas", float64(status.Replicas),
		"The replicas that confirm each write with --durability auto; in a Cluster, the fewest of any master.")
	metrics <- gauge("delayd_redis_replicas_missing", float64(status.Missing),
		"The replicas that Redis has lost within a day; in a Cluster, the most of any master.")
	metrics <- gauge("delayd_redis_last_rollback_timestamp_seconds", float64(max(0, status.Rollback.NoticedAt.Unix())),
		"When any node last found that Redis had gone back to older data, or 0.")
	rollbacks := describe("delayd_redis_rollbacks_total", "How often this node found that Redis had gone back to older data.")
	metrics <- prometheus.MustNewConstMetric(rollbacks, prometheus.CounterValue, float64(status.Rollbacks))
}

func (c *storeReader) collectNamespace(ctx context.Context, metrics chan<- prometheus.Metric) {
	view, err := c.store.Overview(ctx)
	metrics <- gauge("delayd_redis_up", oneIf(err == nil), "1 if every shard in Redis answered this scrape, and otherwise 0.")
	if err != nil {
		return
	}
	self := c.meter.nodeID()
	var owned, unowned float64
	for _, owner := range view.Owners {
		owned, unowned = owned+oneIf(owner != "" && owner == self), unowned+oneIf(owner == "")
	}
	metrics <- gauge("delayd_nodes", float64(len(view.Reports)), "The namespace's nodes that are alive.")
	metrics <- gauge("delayd_shards", float64(len(view.Owners)), "The namespace's shards.")
	metrics <- gauge("delayd_shards_owned", owned, "The shards that this node delivers from.")
	metrics <- gauge("delayd_shards_unowned", unowned, "The namespace's shards that no node delivers from.")
	for _, metric := range c.count(ctx) {
		metrics <- metric
	}
}

func (c *storeReader) count(ctx context.Context) []prometheus.Metric {
	c.mu.Lock()
	defer c.mu.Unlock()
	started := time.Now()
	if started.Before(c.keepTill) {
		return c.counted
	}
	stats, err := c.store.Stats(ctx)
	c.counted = []prometheus.Metric{gauge("delayd_count_success", oneIf(err == nil),
		"1 if this scrape has the counts of messages, and 0 if Redis answers but they could not be read in time.")}
	if err == nil {
		c.counted = append(c.counted, c.gaugesOf(stats, c.store.Now())...)
	}
	if took := time.Since(started); took >= slowCount {
		c.keepTill = time.Now().Add(restAfterCount * took)
	}
	return c.counted
}

var (
	messagesByState = describe("delayd_messages", "The namespace's live messages, by state: scheduled, delivering or dead.", "topic", "state")
	overdueMessages = describe("delayd_overdue_messages", "The namespace's scheduled messages whose due time has passed.", "topic", "control")
	overdueAge      = describe("delayd_oldest_overdue_age_seconds",
		"How long ago the oldest of the namespace's overdue messages was due.", "topic", "control")
)

func (c *storeReader) gaugesOf(stats message.Stats, now time.Time) (gauges []prometheus.Metric) {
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
		gauges = append(gauges, gaugeOf(messagesByState, float64(count), key.topic, string(key.state)))
	}
	for key, count := range overdue {
		gauges = append(gauges,
			gaugeOf(overdueMessages, float64(count), key.topic, key.control),
			gaugeOf(overdueAge, ages[key].Seconds(), key.topic, key.control))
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

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(name string, value float64, help string) prometheus.Metric {
	return gaugeOf(describe(name, help), value)
}

func gaugeOf(description *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}
