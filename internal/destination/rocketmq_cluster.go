package destination

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Cluster is an open RocketMQ cluster. The relay and the mirrors read from one too.
type Cluster struct {
	*rocketmq.Cluster
	Name        string
	NameServers []string
	Dialer      remoting.Dialer
	metrics     clusterMetrics
}

// Cluster returns the named destination, which the config's checks have shown to be a cluster.
func (s Set) Cluster(name string) *Cluster { return s[name].(*Cluster) }

// ForRoute implements [Opened].
func (*Cluster) ForRoute(route *Route, all Set, memory rocketmq.Memory) (dispatch.Destination, error) {
	r := route.RocketMQ
	options := rocketmq.Options{
		Listed: r.Listed, Keyed: r.Selectors.Keyed, Unkeyed: r.Selectors.Unkeyed, Rooms: r.Rooms,
		Topology: route.Topology, Locality: r.Locality, Move: r.Move, MaxWait: r.MaxWait, Memory: memory,
	}
	for _, name := range route.To {
		options.Clusters = append(options.Clusters, all.Cluster(name).Cluster)
	}
	return rocketmq.New(options)
}

// Brokers returns the health of the cluster's brokers.
func (c *Cluster) Brokers() (brokers []overview.Broker) {
	for _, b := range c.Stats().Brokers {
		brokers = append(brokers, overview.Broker{Cluster: c.Name, Name: b.Name, Up: b.Up, Failures: b.Failures})
	}
	return brokers
}

type clusterMetrics struct{ up, failures, queueChanges *prometheus.Desc }

func newClusterMetrics(name string) clusterMetrics {
	byBroker, labels := []string{"broker"}, prometheus.Labels{"cluster": name}
	return clusterMetrics{
		up: prometheus.NewDesc("delayd_broker_up",
			"0 while the broker doesn't answer or is missing from a topic's route, and otherwise 1.", byBroker, labels),
		failures: prometheus.NewDesc("delayd_broker_failures_total",
			"Requests to the broker that failed through no fault of their messages.", byBroker, labels),
		queueChanges: prometheus.NewDesc("delayd_queue_count_changes_total",
			"Changes to a topic's queues that moved its order keys.", nil, labels),
	}
}

// Describe implements [prometheus.Collector].
func (c *Cluster) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.metrics.up
	descriptions <- c.metrics.failures
	descriptions <- c.metrics.queueChanges
}

// Collect reads the cluster's own counts at each scrape, so sending pays nothing for metrics.
func (c *Cluster) Collect(metrics chan<- prometheus.Metric) {
	stats := c.Stats()
	metrics <- prometheus.MustNewConstMetric(c.metrics.queueChanges, prometheus.CounterValue, float64(stats.QueueChanges))
	for _, broker := range stats.Brokers {
		up := 0.0
		if broker.Up {
			up = 1
		}
		metrics <- prometheus.MustNewConstMetric(c.metrics.up, prometheus.GaugeValue, up, broker.Name)
		metrics <- prometheus.MustNewConstMetric(c.metrics.failures, prometheus.CounterValue, float64(broker.Failures), broker.Name)
	}
}
