// Package metrics gives Prometheus the status of delayed consumers. It is apart
// from consumerdelay so that only its users depend on Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(c))
package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/consumerdelay"
)

type (
	status      = consumerdelay.Status
	queueStatus = consumerdelay.QueueStatus
)

type metric[T any] struct {
	description *prometheus.Desc
	kind        prometheus.ValueType
	value       func(T) float64
}

type collector struct {
	consumer *consumerdelay.Consumer
	cause    *prometheus.Desc
	byMember []metric[status]
	byQueue  []metric[queueStatus]
}

// NewCollector reads the consumer's status at each scrape. Its metrics have the
// label group, so one registry can take a collector for each of several groups.
func NewCollector(c *consumerdelay.Consumer) prometheus.Collector {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	group := prometheus.Labels{"group": c.Status().Group}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("delayd_consumer_"+name, help, labels, group)
	}
	ofQueue := func(name, help string) *prometheus.Desc { return describe(name, help, "topic", "broker", "queue") }
	return &collector{
		consumer: c,
		cause:    describe("cause", "1 for the cause of the consumer's backlog, or for on-time, and 0 for the other causes.", "cause"),
		byMember: []metric[status]{
			{describe("delay_seconds", "The group delay."), gauge, func(s status) float64 { return s.Delay.Seconds() }},
			{describe("warnings", "The number of warnings in the consumer's status."), gauge, func(s status) float64 { return float64(len(s.Warnings)) }},
			{describe("buffered_messages", "Messages in memory."), gauge, func(s status) float64 { return float64(s.Buffered) }},
			{describe("buffered_bytes", "The stored size of the messages in memory."), gauge, func(s status) float64 { return float64(s.BufferedBytes) }},
			{describe("handled_total", "Messages that a handler finished."), counter, func(s status) float64 { return float64(s.Handled) }},
			{describe("failed_total", "Failed attempts to handle a message."), counter, func(s status) float64 { return float64(s.Failed) }},
			{describe("offset_moves_total", "How often a broker moved the group's offset."), counter, func(s status) float64 { return float64(s.OffsetMoves) }},
		},
		byQueue: []metric[queueStatus]{
			{ofQueue("held_messages", "Messages that are not due yet."), gauge, func(q queueStatus) float64 { return float64(q.Held) }},
			{ofQueue("overdue_messages", "Messages that are due but not yet handled."), gauge, func(q queueStatus) float64 { return float64(q.Overdue) }},
			{ofQueue("late_seconds", "How long due messages are waiting for a handler."), gauge, func(q queueStatus) float64 { return q.Late.Seconds() }},
			{ofQueue("rate_in", "Messages that become due each second."), gauge, func(q queueStatus) float64 { return q.RateIn }},
			{ofQueue("rate_out", "Messages that are handled each second."), gauge, func(q queueStatus) float64 { return q.RateOut }},
			{ofQueue("stuck_seconds", "How long the queue's oldest stuck handler has run, or 0."), gauge, stuckSeconds},
		},
	}
}

func stuckSeconds(q queueStatus) float64 {
	if len(q.Stuck) == 0 {
		return 0
	}
	return q.Stuck[0].For.Seconds()
}

func (c *collector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.cause
	for _, m := range c.byMember {
		descriptions <- m.description
	}
	for _, m := range c.byQueue {
		descriptions <- m.description
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	s := c.consumer.Status()
	for _, cause := range consumerdelay.Causes() {
		applies := 0.0
		if cause == s.Cause {
			applies = 1
		}
		metrics <- prometheus.MustNewConstMetric(c.cause, prometheus.GaugeValue, applies, string(cause))
	}
	for _, m := range c.byMember {
		metrics <- prometheus.MustNewConstMetric(m.description, m.kind, m.value(s))
	}
	for _, q := range s.Queues {
		for _, m := range c.byQueue {
			metrics <- prometheus.MustNewConstMetric(m.description, m.kind, m.value(q), q.Topic, q.Broker, strconv.Itoa(q.ID))
		}
	}
}
