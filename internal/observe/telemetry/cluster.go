package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/dispatch/rocketmq"
)

// clusterCollector reads a cluster's own counts at each scrape, so sending pays nothing for metrics.
type clusterCollector struct {
	cluster                    *rocketmq.Cluster
	up, failures, queueChanges *prometheus.Desc
}

func newClusterCollector(name string, cluster *rocketmq.Cluster) clusterCollector {
	byBroker, labels := []string{"broker"}, prometheus.Labels{"cluster": name}
	return clusterCollector{
		cluster: cluster,
		up: prometheus.NewDesc("delayd_broker_up",
			"0 while the broker doesn't answer, or is away from a topic's route, and otherwise 1.", byBroker, labels),
		failures: prometheus.NewDesc("delayd_broker_failures_total",
			"Requests to the broker that failed through no fault of their messages.", byBroker, labels),
		queueChanges: prometheus.NewDesc("delayd_queue_count_changes_total",
			"Changes to a topic's queues that moved its order keys.", nil, labels),
	}
}

func (c clusterCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.up
	descriptions <- c.failures
	descriptions <- c.queueChanges
}

func (c clusterCollector) Collect(metrics chan<- prometheus.Metric) {
	stats := c.cluster.Stats()
	metrics <- prometheus.MustNewConstMetric(c.queueChanges, prometheus.CounterValue, float64(stats.QueueChanges))
	for _, broker := range stats.Brokers {
		metrics <- gaugeOf(c.up, oneIf(broker.Up), broker.Name)
		metrics <- prometheus.MustNewConstMetric(c.failures, prometheus.CounterValue, float64(broker.Failures), broker.Name)
	}
}
