// Package telemetry measures a node, for Prometheus and for the other nodes.
// docs/monitoring.md lists the metrics.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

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
