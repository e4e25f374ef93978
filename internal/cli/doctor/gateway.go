package doctor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/gateway"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/spelling"
)

const (
	// recentRefusal is for how long a refusal is worth a warning. Its producer has been told of it.
	recentRefusal = 10 * time.Minute
	// nearlyFull is the share of a gateway's connections from which it is worth a warning.
	nearlyFull = 0.8
)

// connectionFixes are for the refused connections that no other finding explains.
var connectionFixes = map[gateway.Refusal]string{
	gateway.RefusedLimit:     "add a node, or point consumers at RocketMQ's own name servers",
	gateway.RefusedTLS:       "make the clients' TLS agree with --tls-cert; the node's log names them",
	gateway.RefusedBadFrame:  "turn off the PROXY protocol in any balancer, and see who else connects in the node's log",
	gateway.RefusedNotClient: "give the brokers RocketMQ's own name servers as their namesrvAddr",
}

func (f *facts) judgeGateway() []health.Finding {
	findings, probes := f.judgeGatewaySettings(), f.gateway.probes
	if len(probes) == 0 {
		return append(findings, f.noGateway()...)
	}
	var addrs []string
	byCluster := map[string][]*gatewayProbe{}
	for _, p := range probes {
		findings = slices.Concat(findings, p.judgeReach(), p.judgeConnections())
		addrs, byCluster[p.Gateway.Cluster] = append(addrs, p.Gateway.ClientAddr()), append(byCluster[p.Gateway.Cluster], p)
	}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		findings = slices.Concat(findings, judgeRefusals(byCluster[cluster], f.backlog.last.now), judgeGatewayPeers(byCluster[cluster]))
	}
	return health.OrOK(findings, "clients reach every broker through %s", health.Some(slices.Compact(slices.Sorted(slices.Values(addrs)))))
}

// noGateway is for a namespace in which no gateway was seen.
func (f *facts) noGateway() []health.Finding {
	switch {
	case f.config.routing.Gateway.Listen == "":
		return nil
	case !f.backlog.hasOverview():
		return f.noSource()
	}
	return []health.Finding{health.Problem.Finding("no running node has a gateway, so its clients reach neither delayd nor RocketMQ").
		FixedBy("start a node with --gateway-listen, or point the clients at RocketMQ's own name servers meanwhile")}
}

func (f *facts) judgeGatewaySettings() (findings []health.Finding) {
	settings := &f.config.Settings
	if f.gateway.loops != nil {
		findings = append(findings, health.Problem.Finding("the name server %s is a delayd gateway, so a node would refuse to start", health.Some(f.gateway.loops)).
			FixedBy("give delayd RocketMQ's own name servers, and only your clients the gateway's address"))
	}
	var open, unlisted, unread []string
	for _, broker := range f.gateway.brokers {
		switch {
		case broker.Unreachable != nil: // The check of the brokers reports it.
		case broker.Refusal != nil:
			findings = append(findings, fromText(health.Problem, "a gateway would refuse to serve: "+broker.Refusal.Error(), "see the gateway's reference"))
		case broker.ACL == guard.NoACL && settings.Gateway.IsExposed():
			open = append(open, broker.Broker)
		case broker.ACL != guard.NoACL && !broker.ListsSecrets && len(settings.Gateway.Users()) == 0:
			unlisted = append(unlisted, broker.Broker)
		}
		if broker.Limits.Assumed && broker.Refusal == nil {
			unread = append(unread, broker.Broker)
		}
	}
	if open != nil {
		findings = append(findings, health.Warning.Finding("anyone who can connect to %s may send and consume, since there is no ACL on %s",
			settings.Gateway.Listen, health.Some(open)).FixedBy("turn on RocketMQ's ACL, and remove --allow-unauthenticated"))
	}
	if unlisted != nil {
		findings = append(findings, health.Warning.Finding("delayd may not read the users' secrets from %s, so it can't check a delayed send "+
			"that is signed with another key than its own, and refuses it", health.Some(unlisted)).
			FixedBy("list the producers' keys under gateway-users in the config file"))
	}
	if unread != nil {
		findings = append(findings, health.Warning.Finding("delayd may not read the delay levels of %s, so a send with a level "+
			"is left to the broker, and can't be recalled", health.Some(unread)).FixedBy("let delayd's user read the broker's settings, which with ACL 2.0 takes Get on the Cluster"))
	}
	return findings
}

// judgeReach returns the first thing that stops a client of this gateway, for each of its brokers.
func (p *gatewayProbe) judgeReach() (findings []health.Finding) {
	g, name := p.Gateway, p.name()
	switch {
	case g.Stopping:
		return []health.Finding{health.Warning.Finding("%s is stopping, and hands its clients over", name).
			FixedBy("give it up to %s before you kill it", spelling.Duration(gateway.MaxStopTime))}
	case !g.NameServerUp:
		return []health.Finding{health.Problem.Finding("no name server answers %s, so its clients get no new routes", name).
			FixedBy("start RocketMQ's name servers, or run doctor on that host with the node's settings")}
	case g.Problem != "":
		return []health.Finding{fromText(health.Problem, name+" refuses clients: "+g.Problem, "see that node's log")}
	case p.elsewhere:
		return health.NotChecked.Only("%s can be tried only from that host", name)
	case p.err != nil:
		return []health.Finding{health.Problem.Finding("%s gives this machine no answer (%s)", name, health.Briefly(p.err)).
			FixedBy("open that port to the clients; if only this machine is shut out, run doctor where they run")}
	case p.ports == nil:
		return []health.Finding{health.Problem.Finding("%s knows of no broker that takes messages", name).
			FixedBy("start a broker's master, or correct that node's --rocketmq")}
	}
	for _, port := range p.ports {
		if refusal, refused := errors.AsType[unservedError](port.err); refused {
			findings = append(findings, fromText(health.Problem, fmt.Sprintf("%s doesn't serve %s: %.400s", name, port.broker, refusal),
				"see that the broker runs, and that the node can reach it"))
		} else if port.err != nil {
			findings = append(findings, health.Problem.Finding("%s sends clients of %s to %s, which gives this machine no answer (%s)",
				name, port.broker, port.addr, health.Briefly(port.err)).
				FixedBy("open or publish that port under the same number, and set --gateway-advertise to the host that clients dial"))
		}
	}
	if g.PortProblem != "" {
		findings = append(findings, fromText(health.Warning, name+" can't open the usual port for "+g.PortProblem, "free that port, or move --gateway-listen"))
	}
	return findings
}

func (p *gatewayProbe) judgeConnections() (findings []health.Finding) {
	g := p.Gateway
	if float64(g.Connections) >= nearlyFull*float64(g.MaxConnections) {
		status := health.Warning
		if g.Connections >= g.MaxConnections {
			status = health.Problem
		}
		findings = append(findings, status.Finding("%s has %d connections, and takes %d at most", p.name(), g.Connections, g.MaxConnections).
			FixedBy("%s", connectionFixes[gateway.RefusedLimit]))
	}
	for _, reason := range gateway.Refusals() {
		if refused := g.RefusedConnections[string(reason)]; refused > 0 && connectionFixes[reason] != "" {
			findings = append(findings, health.Warning.Finding("%s has refused %s since it started, for the reason %s",
				p.name(), count(int(refused), "connection"), reason).FixedBy("%s", connectionFixes[reason]))
		}
	}
	return findings
}

func (p *gatewayProbe) name() string {
	return fmt.Sprintf("the gateway at %s on %s", p.Gateway.ClientAddr(), p.Host)
}

// judgeRefusals reports the latest request that any of the gateways refused, if it is recent.
func judgeRefusals(probes []*gatewayProbe, now time.Time) []health.Finding {
	var last overview.Refusal
	var refused, requests uint64
	for _, p := range probes {
		refused, requests = refused+p.Gateway.Refused+p.Gateway.Failed, requests+p.Gateway.Requests
		if p.Gateway.LastRefusal != nil && p.Gateway.LastRefusal.AtMs > last.AtMs {
			last = *p.Gateway.LastRefusal
		}
	}
	age := now.Sub(time.UnixMilli(last.AtMs))
	if age > recentRefusal {
		return nil
	}
	return []health.Finding{fromText(health.Warning, fmt.Sprintf("the gateway has refused %d of %s since its nodes started. The last was for %s, %s ago: %s",
		refused, count(int(requests), "request"), last.Topic, spelling.Roughly(max(age, 0)), last.Reason), "the producer got that reason too; the nodes' logs have more")}
}

// judgeGatewayPeers checks that the gateways of one cluster can stand in for each other.
func judgeGatewayPeers(probes []*gatewayProbe) (findings []health.Finding) {
	first := probes[0]
	if len(probes) == 1 {
		return []health.Finding{health.Warning.Finding("only one node has a gateway for %s, so while it is down or restarts, "+
			"its clients can neither send nor consume", first.Gateway.Cluster).
			FixedBy("run a second one, and give the clients both addresses with a ; between them")}
	}
	for _, p := range probes[1:] {
		if what := first.differsFrom(p); what != "" {
			findings = append(findings, health.Warning.Finding("%s and %s differ in %s, so a client that works at one may fail at the other",
				first.name(), p.name(), what).FixedBy("give all nodes the same settings"))
		}
	}
	return findings
}

func (p *gatewayProbe) differsFrom(other *gatewayProbe) (what string) {
	sameBroker := func(a, b brokerPort) bool { return a.broker == b.broker }
	switch {
	case p.Gateway.TLS != other.Gateway.TLS:
		return "--tls-cert"
	case p.Gateway.Users != other.Gateway.Users:
		return "gateway-users"
	case p.ports != nil && other.ports != nil && !slices.EqualFunc(p.ports, other.ports, sameBroker):
		return "the brokers that their name servers list"
	}
	return ""
}
