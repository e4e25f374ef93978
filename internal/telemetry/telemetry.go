// Package telemetry serves a node's metrics to Prometheus. Their names start with delayd_.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/delayd/delayd/dispatch/rocketmq"
)

// Handler serves the metrics of the clusters, which are given by name. It has
// a registry of its own, so several nodes can share a process.
func Handler(clusters map[string]*rocketmq.Cluster) http.Handler {
	registry := prometheus.NewRegistry()
	for name, cluster := range clusters {
		registry.MustRegister(newClusterCollector(name, cluster))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
