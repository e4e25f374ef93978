// Package telemetry measures a node, for Prometheus and for the other nodes.
// docs/monitoring.md lists the metrics.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/observe/build"
	"github.com/delayd/delayd/internal/relay"
)

// Handler serves the metrics of the process, of clusters and mirrors, which are
// given by their clusters' names, of the relay, if there is one, and any more.
// It has a registry of its own, so several nodes can share a process.
func Handler(clusters map[string]*rocketmq.Cluster, mirrors map[string][]*mirror.Mirror, inbox *relay.Relay, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(more...)
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "delayd_build_info", Help: "1, with the version as a label.", ConstLabels: prometheus.Labels{"version": build.Version()},
	}, func() float64 { return 1 }))
	prometheus.WrapRegistererWithPrefix("delayd_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for name, cluster := range clusters {
		registry.MustRegister(newClusterCollector(name, cluster))
		for _, m := range mirrors[name] {
			prometheus.WrapRegistererWith(prometheus.Labels{"cluster": name}, registry).MustRegister(metrics.NewCollector(m.Consumer))
		}
	}
	if inbox != nil {
		registerRelay(registry, inbox)
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
