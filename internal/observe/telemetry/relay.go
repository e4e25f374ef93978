package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/internal/relay"
)

func registerRelay(registry prometheus.Registerer, r *relay.Relay) {
	// A mirror's metrics have the same names, and so must have the same labels.
	prometheus.WrapRegistererWith(prometheus.Labels{"cluster": r.Cluster()}, registry).MustRegister(metrics.NewCollector(r.Member()))
	for _, outcome := range relay.Outcomes() {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "delayd_relay_messages_total", Help: "Messages of the inbox, by what became of them.",
			ConstLabels: prometheus.Labels{"outcome": string(outcome)},
		}, func() float64 { return float64(r.Count(outcome)) }))
	}
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "delayd_relay_holding", Help: "1 while due messages wait for the relay to catch up, and otherwise 0.",
	}, func() float64 { return oneIf(r.Holding()) }))
}
