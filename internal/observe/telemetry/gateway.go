package telemetry

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/gateway"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
)

var (
	gatewayRequests = prometheus.NewDesc("delayd_gateway_requests_total",
		"Delayed sends, recalls and changes that the gateway answered itself, by outcome. Each message of a batch counts.", []string{"outcome"}, nil)
	gatewayPassed = prometheus.NewDesc("delayd_gateway_forwarded_total",
		"Frames that the gateway passed from its clients to a broker unchanged.", nil, nil)
	gatewayConnections = prometheus.NewDesc("delayd_gateway_connections",
		"The clients' open connections to this node's gateway.", nil, nil)
	gatewayMaxConnections = prometheus.NewDesc("delayd_gateway_max_connections",
		"The most connections that one gateway takes.", nil, nil)
	gatewayRefusedConnections = prometheus.NewDesc("delayd_gateway_refused_connections_total",
		"Connections that the gateway did not serve, by reason.", []string{"reason"}, nil)
	gatewayNameServerUp = prometheus.NewDesc("delayd_gateway_name_server_up",
		"1 while any of RocketMQ's name servers answers the gateway, and otherwise 0.", nil, nil)
	gatewayAuthorizing = prometheus.NewDesc("delayd_gateway_authorizing",
		"0 while the gateway refuses clients because it can't check their rights, and otherwise 1.", nil, nil)
	gatewayPortProblems = prometheus.NewDesc("delayd_gateway_misplaced_ports",
		"The brokers' ports that the gateway could not open in their usual place.", nil, nil)
)

// overloaded is the outcome of a request that found the parker's queue full, and so never reached it.
const overloaded = "overloaded"

// Gateway measures a node's gateway. Give the parker [Gateway.Observe], and set the three parts
// before any other use.
type Gateway struct {
	Server *gateway.Gateway
	Guard  *guard.Guard
	Parker *park.Parker

	answers prometheus.Histogram
}

// NewGateway returns one with no parts.
func NewGateway() *Gateway {
	return &Gateway{answers: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "delayd_gateway_answer_duration_seconds", Buckets: requestBuckets,
		Help: "Time that the gateway took to check, store and answer a request of its own.",
	})}
}

// Observe records the time in which some requests were answered together.
func (g *Gateway) Observe(requests int, took time.Duration) {
	for range requests {
		g.answers.Observe(took.Seconds())
	}
}

// Collectors returns the gateway's metrics. They read its own counts at each scrape.
func (g *Gateway) Collectors() []prometheus.Collector {
	return []prometheus.Collector{g.answers, onScrape(g.collect)}
}

func (g *Gateway) collect(_ context.Context, metrics chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, count uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), labels...)
	}
	gauge := func(desc *prometheus.Desc, value float64) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	stats := g.Server.Stats()
	for _, outcome := range park.Outcomes() {
		counter(gatewayRequests, g.Parker.Count(outcome), string(outcome))
	}
	counter(gatewayRequests, stats.Shed, overloaded)
	counter(gatewayPassed, stats.Passed)
	for reason, count := range stats.Refused {
		counter(gatewayRefusedConnections, count, string(reason))
	}
	gauge(gatewayConnections, float64(stats.Connections))
	gauge(gatewayMaxConnections, gateway.MaxConnections)
	gauge(gatewayNameServerUp, oneIf(stats.NameServerUp()))
	gauge(gatewayAuthorizing, oneIf(g.Guard.Problem() == nil))
	gauge(gatewayPortProblems, float64(len(portProblems(stats))))
}

// Report fills in what the gateway has measured. It leaves the settings to the caller.
func (g *Gateway) Report(redisNow time.Time) *overview.Gateway {
	stats := g.Server.Stats()
	report := &overview.Gateway{
		Addr: stats.PeerAddr, Stopping: stats.Stopping, NameServerUp: stats.NameServerUp(),
		Connections: stats.Connections, MaxConnections: gateway.MaxConnections, RefusedConnections: map[string]uint64{},
		Requests: stats.Shed, Failed: stats.Shed,
	}
	if err := g.Guard.Problem(); err != nil {
		report.Problem = shorten(err.Error())
	}
	if problems := portProblems(stats); problems != nil {
		report.PortProblem = shorten(problems[0])
	}
	for reason, count := range stats.Refused {
		if count > 0 {
			report.RefusedConnections[string(reason)] = count
		}
	}
	for _, outcome := range park.Outcomes() {
		count := g.Parker.Count(outcome)
		report.Requests += count
		if outcome.IsRefusal() {
			report.Refused += count
		} else if outcome.IsFailure() {
			report.Failed += count
		}
	}
	last := g.Parker.LastRefusal()
	report.LastRefusal = refusal(last.At, redisNow, last.Topic, strings.TrimPrefix(last.Reason, "delayd: "))
	return report
}

func portProblems(stats gateway.Stats) (problems []string) {
	for _, port := range stats.Ports {
		if port.Problem != "" {
			problems = append(problems, fmt.Sprintf("%s: %s", port.Broker, port.Problem))
		}
	}
	return problems
}
