package doctor

import (
	"context"
	"crypto/tls"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/gateway"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// gatewayFacts are gathered here, and judged in gateway.go.
type gatewayFacts struct {
	// brokers say how a gateway with the given settings would stand with each broker.
	brokers []guard.Report
	// loops are the name servers in the settings that are gateways themselves.
	loops []string
	// probes are of the running gateways.
	probes []*gatewayProbe
}

// gatewayProbe is what a RocketMQ client on this machine would find at one node's gateway.
type gatewayProbe struct {
	overview.Node
	// elsewhere is set if it listens on the loopback of another host, and so wasn't tried.
	elsewhere bool
	// err is the failure of its name server's port.
	err   error
	ports []brokerPort
}

// brokerPort is the address that a gateway gives its clients for one broker's master.
type brokerPort struct {
	broker, addr string
	err          error
}

// inspectCluster asks what a node with these settings would ask as it starts.
func (g *gatewayFacts) inspectCluster(ctx context.Context, c *configFacts) {
	if !c.knowsRoutes() || c.routing.Cluster(c.routing.Gateway.Cluster) == nil {
		return
	}
	options, err := c.Settings.GuardOptions()
	if err != nil {
		return // The check of the config reports it.
	}
	var mu sync.Mutex
	health.ForEach(options.NameServers, func(addr string) {
		ctx, cancel := context.WithTimeout(ctx, health.Patience)
		defer cancel()
		if isGateway, _ := gateway.Identify(ctx, options.Dialer, addr); isGateway {
			mu.Lock()
			defer mu.Unlock()
			g.loops = append(g.loops, addr)
		}
	})
	if inspector, err := guard.New(options); err == nil && g.loops == nil {
		defer inspector.Close()
		ctx, cancel := context.WithTimeout(ctx, 2*health.Patience)
		defer cancel()
		g.brokers, _ = inspector.Inspect(ctx) // The check of the name servers reports a failure.
	}
}

func (g *gatewayFacts) probeNodes(ctx context.Context, cluster overview.Cluster) {
	host, _ := os.Hostname() // Without it, no gateway on loopback is tried.
	for _, node := range cluster.Gateways() {
		g.probes = append(g.probes, &gatewayProbe{Node: node, elsewhere: access.IsLoopback(node.Gateway.ClientAddr()) && node.Host != host})
	}
	health.ForEach(g.probes, func(p *gatewayProbe) {
		if !p.elsewhere && !p.Gateway.Stopping {
			p.try(ctx)
		}
	})
}

// try asks the gateway for its brokers, and then calls each at the address that it was given.
func (p *gatewayProbe) try(ctx context.Context) {
	var dialer remoting.Dialer
	if p.Gateway.TLS {
		//nolint:gosec // It sends no login, and a node's own address is seldom one that its certificate names.
		dialer.TLS = &tls.Config{InsecureSkipVerify: true}
	}
	asking, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	nameServer := dialer.NewClient(p.Gateway.ClientAddr())
	defer nameServer.Close()
	masters, err := nameServer.Masters(asking)
	p.err = err
	for _, broker := range slices.Sorted(maps.Keys(masters)) {
		if masters[broker] != "" && len(p.ports) < maxProbedPorts {
			p.ports = append(p.ports, brokerPort{broker: broker, addr: masters[broker]})
		}
	}
	var calls sync.WaitGroup
	for i := range p.ports {
		calls.Go(func() { p.ports[i].err = callBroker(ctx, dialer, p.ports[i].addr) })
	}
	calls.Wait()
}

const maxProbedPorts = 256

// callBroker takes any answer of the broker's for a success, even its refusal of a call with no login.
func callBroker(ctx context.Context, dialer remoting.Dialer, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	client := dialer.NewClient(addr)
	defer client.Close()
	response, err := client.Call(ctx, protocol.Probe())
	if err == nil && response.Code == protocol.CodeNotAvailable {
		return unservedError(response.Remark)
	}
	return err
}

// unservedError is a gateway's own answer, when it can't or won't pass a call on to the broker.
type unservedError string

func (r unservedError) Error() string { return string(r) }
