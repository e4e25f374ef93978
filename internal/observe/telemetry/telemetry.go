// Package telemetry measures a node, for Prometheus and for the other nodes.
// docs/reference/monitoring.md lists the metrics.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/observe/build"
)

// Handler serves the given metrics, and those of the process. It has a registry of its own, so
// several nodes can share a process.
func Handler(metrics ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics...)
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "delayd_build_info", Help: "Always 1, with the version as a label.", ConstLabels: prometheus.Labels{"version": build.Version()},
	}, func() float64 { return 1 }))
	prometheus.WrapRegistererWithPrefix("delayd_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Mirrors returns the metrics of the mirrors, which are given by their clusters' names.
func Mirrors(mirrors map[string][]*mirror.Mirror) (collectors []prometheus.Collector) {
	for cluster, ofCluster := range mirrors {
		for _, m := range ofCluster {
			collectors = append(collectors, inCluster(cluster, metrics.NewCollector(m.Consumer)))
		}
	}
	return collectors
}

// inCluster labels a consumer's metrics. The relay's and a mirror's have the same names, and so
// must have the same labels.
func inCluster(cluster string, consumer prometheus.Collector) prometheus.Collector {
	return prometheus.WrapCollectorWith(prometheus.Labels{"cluster": cluster}, consumer)
}
