package doctor

import (
	"context"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// startNode returns once the node's report is in the namespace.
func startNode(t *testing.T, ns namespace, d Deployment) (reported overview.Node) {
	t.Helper()
	d.Settings.Listen = "127.0.0.1:0"
	ctx, stop := context.WithCancel(t.Context())
	ready, done := make(chan string, 1), make(chan error, 1)
	node := daemon.Node{Settings: d.Settings, Logger: slog.New(slog.DiscardHandler), Ready: func(api net.Addr) { ready <- api.String() }}
	go func() {
		done <- node.Run(ctx)
		close(ready)
	}()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-done)
	})
	api := <-ready
	require.NotEmpty(t, api)
	require.Eventually(t, func() bool {
		cluster, _ := storeSource{ns.View}.cluster(t.Context())
		for _, reported = range cluster.Nodes {
			if reported.Reported != nil && reported.Listen == api {
				return true
			}
		}
		return false
	}, time.Minute, 10*time.Millisecond)
	return reported
}

// reporting returns the facts of a namespace whose nodes report these, and were not probed.
func reporting(intakes ...overview.Intakes) *facts {
	f := &facts{backlog: backlogFacts{last: &snapshot{now: time.Now()}}}
	for i, reported := range intakes {
		node := overview.Node{ID: string(rune('a' + i)), Reported: &overview.Reported{Intakes: reported}}
		f.backlog.last.cluster.Nodes = append(f.backlog.last.cluster.Nodes, node)
		if reported.Gateway != nil {
			f.gateway.probes = append(f.gateway.probes, &gatewayProbe{Node: node, ports: []brokerPort{{broker: "a"}}})
		}
	}
	return f
}

func refusalAgo(age time.Duration, topic string) *overview.Refusal {
	return &overview.Refusal{AtMs: time.Now().Add(-age).UnixMilli(), Topic: topic, Reason: "it has no due time; give it one"}
}

func TestRunningGatewaysAreTriedAsAClientWould(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	d := deployment(t, "", ns.flag, "--rocketmq", startBroker(t, devbroker.Options{}), "--gateway-listen=127.0.0.1:0")
	examine := func(d Deployment) []health.Finding {
		f := &facts{config: readConfig(d), backlog: backlogFacts{last: takeSnapshot(t.Context(), storeSource{ns.View})}}
		f.gateway.inspectCluster(t.Context(), &f.config)
		f.gateway.probeNodes(t.Context(), f.backlog.cluster())
		for _, p := range f.gateway.probes {
			assert.Len(t, p.ports, 1)
			p.Gateway.PortProblem = "" // Beside a free port, the usual one may be taken.
		}
		return f.judgeGateway()
	}
	expect(t, examine(d), said{health.Problem, "", "no running node has a gateway"})
	first := startNode(t, ns, d).Gateway.Addr
	expect(t, examine(d), said{health.Warning, "", "only one node has a gateway for rocketmq"})
	startNode(t, ns, d)
	expect(t, examine(d), said{health.OK, "", first})

	d.Settings.RocketMQ.NameServers = []string{first}
	expect(t, examine(d), said{health.Problem, "", first + " is a delayd gateway"})
}

func TestEachPortThatAClientCannotUseIsNamed(t *testing.T) {
	t.Parallel()
	closed := refusing(t)
	host, err := os.Hostname()
	require.NoError(t, err)
	unserved := startBroker(t, devbroker.Options{Intercept: func(*protocol.Frame) *protocol.Frame {
		return &protocol.Frame{Code: protocol.CodeNotAvailable, Remark: "it has no ACL; turn it on"}
	}})
	nameServer := startBroker(t, devbroker.Options{Intercept: func(*protocol.Frame) *protocol.Frame {
		return &protocol.Frame{Body: []byte(`{"brokerAddrTable":{"a":{"brokerAddrs":{0:"` + closed + `"}},"b":{"brokerAddrs":{0:"` + unserved + `"}}}}`)}
	}})
	try := func(host string, gateway overview.Gateway) []health.Finding {
		gateway.NameServerUp = true
		var g gatewayFacts
		g.probeNodes(t.Context(), overview.Cluster{Nodes: []overview.Node{{Reported: &overview.Reported{
			Identity: overview.Identity{Host: host}, Intakes: overview.Intakes{Gateway: &gateway},
		}}}})
		return g.probes[0].judgeReach()
	}
	expect(t, try(host, overview.Gateway{Addr: nameServer}),
		said{health.Problem, "", "sends clients of a to " + closed}, said{health.Problem, "", "doesn't serve b: it has no ACL | turn it on"})
	expect(t, try(host, overview.Gateway{Addr: nameServer, Advertised: closed}), said{health.Problem, "", closed + " on " + host + " gives this machine no answer"})
	empty := startBroker(t, devbroker.Options{Intercept: answering(protocol.RequestBrokers, protocol.Frame{Body: []byte("{}")})})
	expect(t, try(host, overview.Gateway{Addr: empty}), said{health.Problem, "", "knows of no broker"})
	expect(t, try("another", overview.Gateway{Addr: closed}), said{health.NotChecked, "", "only from that host"})
}

func TestWhatTheGatewaysReportIsExplained(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*overview.Gateway)
		want   said
	}{
		"an old refusal": {func(g *overview.Gateway) { g.LastRefusal = refusalAgo(time.Hour, "orders") }, said{health.OK, "", "every broker"}},
		"a recent one": {
			func(g *overview.Gateway) {
				g.Requests, g.Refused, g.LastRefusal = 9, 2, refusalAgo(time.Minute, "orders")
			},
			said{health.Warning, "", "2 of 9 requests since its nodes started. The last was for orders, 1m ago: it has no due time | give it one"},
		},
		"no name server":  {func(g *overview.Gateway) { g.NameServerUp = false }, said{health.Problem, "", "no name server answers"}},
		"no way to check": {func(g *overview.Gateway) { g.Problem = "no login; set one" }, said{health.Problem, "", "refuses clients: no login | set one"}},
		"a taken port":    {func(g *overview.Gateway) { g.PortProblem = "a: in use; free it" }, said{health.Warning, "", "port for a: in use | free it"}},
		"stopping":        {func(g *overview.Gateway) { g.Stopping = true }, said{health.Warning, "", "is stopping"}},
		"nearly full":     {func(g *overview.Gateway) { g.Connections = 8 }, said{health.Warning, "", "add a node"}},
		"full":            {func(g *overview.Gateway) { g.Connections = 10 }, said{health.Problem, "", "takes 10 at most"}},
		"refused TLS":     {func(g *overview.Gateway) { g.RefusedConnections = map[string]uint64{"tls": 3} }, said{health.Warning, "", "3 connections"}},
		"a certificate":   {func(g *overview.Gateway) { g.TLS = true }, said{health.Warning, "", "differ in --tls-cert"}},
		"other users":     {func(g *overview.Gateway) { g.Users = 1 }, said{health.Warning, "", "differ in gateway-users"}},
	} {
		t.Run(name, func(t *testing.T) {
			sound := overview.Gateway{NameServerUp: true, MaxConnections: 10}
			changed := sound
			c.change(&changed)
			expect(t, reporting(overview.Intakes{Gateway: &sound}, overview.Intakes{Gateway: &changed}).judgeGateway(), c.want)
		})
	}
	assert.Empty(t, reporting(overview.Intakes{}).judgeGateway())
}

func TestAnACLThatIsMissingOrCannotBeCheckedIsExplained(t *testing.T) {
	t.Parallel()
	args := []string{"--rocketmq", startBroker(t, devbroker.Options{}), "--gateway-listen=:1", "--rocketmq-access-key=a", "--rocketmq-secret-key=s"}
	examine := func(args ...string) *facts {
		f := &facts{config: readConfig(deployment(t, "", args...))}
		f.gateway.inspectCluster(t.Context(), &f.config)
		return f
	}
	expect(t, examine(args...).judgeGatewaySettings(), said{health.Problem, "", "would refuse to serve"})
	f := examine(append(args, "--allow-unauthenticated")...)
	expect(t, f.judgeGatewaySettings(), said{health.Warning, "", "anyone who can connect to :1"})

	f.gateway.brokers = []guard.Report{{Broker: "a", ACL: guard.ACL2, Limits: guard.Limits{Assumed: true}}}
	expect(t, f.judgeGatewaySettings(), said{health.Warning, "", "under gateway-users"}, said{health.Warning, "", "delay levels of a"})
}
