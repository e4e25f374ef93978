package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/relay"
)

// Mirrors returns the metrics of the mirrors, which are given by their clusters' names.
func Mirrors(mirrors map[string][]*mirror.Mirror) (collectors []prometheus.Collector) {
	for cluster, ofCluster := range mirrors {
		for _, m := range ofCluster {
			collectors = append(collectors, inCluster(cluster, metrics.NewCollector(m.Consumer)))
		}
	}
	return collectors
}

// Relay returns the metrics of the relay, which is nil on a node that has no inbox.
func Relay(r *relay.Relay) (collectors []prometheus.Collector) {
	if r == nil {
		return nil
	}
	for _, outcome := range relay.Outcomes() {
		collectors = append(collectors, prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "delayd_relay_messages_total", Help: "Messages that the relay read from its inbox, by what became of them.",
			ConstLabels: prometheus.Labels{"outcome": string(outcome)},
		}, func() float64 { return float64(r.Count(outcome)) }))
	}
	return append(collectors, inCluster(r.Cluster(), metrics.NewCollector(r.Member())), prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "delayd_relay_holding", Help: "1 while due messages wait for the relay to catch up, and otherwise 0.",
	}, func() float64 { return oneIf(r.Holding()) }))
}

// inCluster labels a consumer's metrics. The relay's and a mirror's have the same names, and so
// must have the same labels.
func inCluster(cluster string, consumer prometheus.Collector) prometheus.Collector {
	return prometheus.WrapCollectorWith(prometheus.Labels{"cluster": cluster}, consumer)
}
