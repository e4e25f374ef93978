package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/consumerdelay/metrics"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/relay"
)

var (
	relayMessages = prometheus.NewDesc("delayd_relay_messages_total",
		"Messages that the relay read from its inbox, by what became of them.", []string{"outcome"}, nil)
	relayHolding = prometheus.NewDesc("delayd_relay_holding",
		"1 while due messages wait for the relay to catch up, and otherwise 0.", nil, nil)
	relayUnread = prometheus.NewDesc("delayd_relay_unread_messages",
		"The inbox's messages that no node has applied yet.", nil, nil)
	relayLag = prometheus.NewDesc("delayd_relay_lag_seconds",
		"How long this node has seen the oldest of the inbox's unread messages wait.", nil, nil)
	relayUp = prometheus.NewDesc("delayd_relay_up",
		"0 while this node can't read the inbox or apply its messages, and otherwise 1.", nil, nil)
)

// Relay returns the metrics of the relay, which is nil on a node that has no inbox.
func Relay(r *relay.Relay) []prometheus.Collector {
	if r == nil {
		return nil
	}
	return []prometheus.Collector{inCluster(r.Cluster(), metrics.NewCollector(r.Member())), onScrape(func(_ context.Context, out chan<- prometheus.Metric) {
		for _, outcome := range relay.Outcomes() {
			out <- prometheus.MustNewConstMetric(relayMessages, prometheus.CounterValue, float64(r.Count(outcome)), string(outcome))
		}
		status := r.Status()
		for desc, value := range map[*prometheus.Desc]float64{
			relayHolding: oneIf(status.Holding), relayUp: oneIf(status.Problem == ""),
			relayUnread: float64(status.Unread), relayLag: status.Lag.Seconds(),
		} {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
		}
	})}
}

// RelayReport returns the relay's part of a node's report, or nil if the relay is.
func RelayReport(r *relay.Relay, redisNow time.Time) *overview.Relay {
	if r == nil {
		return nil
	}
	s := r.Status()
	return &overview.Relay{
		Cluster: r.Cluster(), Inbox: s.Inbox, Rejects: s.Rejects, Group: s.Group,
		InboxMissing: s.InboxMissing, Problem: shorten(s.Problem),
		Unread: s.Unread, LagMs: s.Lag.Milliseconds(), Holding: s.Holding,
		Rejected: s.Rejected, LastReject: refusal(s.LastReject.At, redisNow, s.LastReject.KeptIn, s.LastReject.Reason),
	}
}
