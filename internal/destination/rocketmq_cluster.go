package destination

import (
	"log/slog"
	"maps"
	"slices"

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
}

// Open implements [Settings].
func (r *RocketMQ) Open(name string, logger *slog.Logger) (Opened, error) {
	dialer, err := r.Login.Dialer()
	if err != nil {
		return Opened{}, err
	}
	cluster := &Cluster{Name: name, NameServers: r.NameServers, Dialer: dialer}
	cluster.Cluster, err = rocketmq.NewCluster(rocketmq.ClusterOptions{
		Name: name, NameServers: r.NameServers, Room: r.Room, Timeout: r.Timeout, Logger: logger,
		AccessKey: dialer.Credentials.AccessKey, SecretKey: dialer.Credentials.SecretKey, TLS: dialer.TLS,
	})
	metrics := prometheus.WrapCollectorWith(prometheus.Labels{"cluster": name}, cluster)
	return Opened{Close: cluster.Close, ForRoute: overClusters, Metrics: metrics, cluster: cluster}, err
}

func overClusters(route *Route, all Set, memory rocketmq.Memory) (dispatch.Destination, error) {
	options, selectors := route.RocketMQ.Options, route.RocketMQ.Selectors
	options.Keyed, options.Unkeyed = selectors.Keyed, selectors.Unkeyed
	options.Topology, options.Memory = route.Topology, memory
	for _, name := range route.To {
		options.Clusters = append(options.Clusters, all.Cluster(name).Cluster)
	}
	return rocketmq.New(options)
}

// Cluster returns the named destination, or nil if it is not a RocketMQ cluster.
func (s Set) Cluster(name string) *Cluster { return s[name].cluster }

// Brokers returns the health of every cluster's brokers, as this node sees it.
func (s Set) Brokers() (brokers []overview.Broker) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if cluster := s.Cluster(name); cluster != nil {
			for _, b := range cluster.Stats().Brokers {
				brokers = append(brokers, overview.Broker{Cluster: name, Name: b.Name, Up: b.Up, Failures: b.Failures})
			}
		}
	}
	return brokers
}

var (
	brokerUp = prometheus.NewDesc("delayd_broker_up",
		"0 while the broker doesn't answer or is missing from a topic's route, and otherwise 1.", []string{"broker"}, nil)
	brokerFailures = prometheus.NewDesc("delayd_broker_failures_total",
		"Requests to the broker that failed through no fault of their messages.", []string{"broker"}, nil)
	queueChanges = prometheus.NewDesc("delayd_queue_count_changes_total",
		"Changes to a topic's queues that moved its order keys.", nil, nil)
)

// Describe implements [prometheus.Collector], which may leave its metrics to be checked at each scrape.
func (*Cluster) Describe(chan<- *prometheus.Desc) {}

// Collect reads the cluster's own counts at each scrape, so sending pays nothing for metrics.
func (c *Cluster) Collect(metrics chan<- prometheus.Metric) {
	stats := c.Stats()
	metrics <- prometheus.MustNewConstMetric(queueChanges, prometheus.CounterValue, float64(stats.QueueChanges))
	for _, broker := range stats.Brokers {
		up := 0.0
		if broker.Up {
			up = 1
		}
		metrics <- prometheus.MustNewConstMetric(brokerUp, prometheus.GaugeValue, up, broker.Name)
		metrics <- prometheus.MustNewConstMetric(brokerFailures, prometheus.CounterValue, float64(broker.Failures), broker.Name)
	}
}
