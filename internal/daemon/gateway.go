package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/observe/telemetry"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/gateway"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// announceTimeout bounds the wait for Redis to hear that a gateway is stopping.
	announceTimeout = time.Second
	// announcedFor outlasts the time to the next heartbeat, which then renews the report.
	announcedFor = 6 * time.Second
	// peersEvery is how often a gateway notes its peers, in case Redis is away when it stops.
	peersEvery = 10 * time.Second
)

// nodeGateway is a gateway with its guard and its parker, as one node among several runs it.
type nodeGateway struct {
	*telemetry.Gateway
	messages *redisstore.Store
	meter    *telemetry.Meter
	logger   *slog.Logger

	settings config.Gateway
	hasTLS   bool

	stopping atomic.Bool
	// knownPeers stand in for the nodes' reports while Redis is away.
	knownPeers atomic.Pointer[[]string]
}

// openGateway returns nil for a node that has none. Otherwise the gateway's ports are open, and the
// caller must close it. secure is the API's, and may be nil.
func (n Node) openGateway(ctx context.Context, in *intake.Intake, messages *redisstore.Store, destinations destination.Set,
	meter *telemetry.Meter, secure *tls.Config,
) (_ *nodeGateway, err error) {
	routing := n.Settings.Routing()
	settings := routing.Gateway
	if settings.Listen == "" {
		return nil, nil
	}
	cluster := destinations.Cluster(settings.Cluster)
	g := &nodeGateway{
		Gateway: telemetry.NewGateway(), messages: messages, meter: meter, logger: n.Logger,
		settings: settings, hasTLS: secure != nil,
	}
	guarding, err := n.Settings.GuardOptions()
	if err != nil {
		return nil, err
	}
	guarding.Logger = n.Logger
	g.Guard, err = guard.New(guarding)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.Guard.Close()
		}
	}()
	if err := g.Guard.Start(ctx); err != nil {
		return nil, err
	}

	var relayTopics []string
	if routing.Relay.Cluster == cluster.Name {
		relayTopics = []string{routing.Relay.Inbox, routing.Relay.Rejects}
	}
	g.Parker = park.New(park.Options{
		Intake: in.Within(topicset.All()), Guard: g.Guard, Now: messages.Now, Observe: g.Observe, Logger: n.Logger,
		Cluster: cluster.Name, Pins: guarding.Delivers, PassTopics: relayTopics,
	})
	if secure != nil {
		secure = secure.Clone()
		secure.NextProtos = nil // RocketMQ's protocol is not HTTP.
	}
	g.Server, err = gateway.Listen(ctx, gateway.Settings{Listen: settings.Listen, Advertise: settings.Advertise}, gateway.Options{
		NameServers: cluster.NameServers, Dialer: cluster.Dialer, TLS: secure, Logger: n.Logger,
		Guard: g.Guard, Parker: g.Parker, Slots: messages.GatewaySlots(), Peers: g.peers,
	})
	if err != nil {
		return nil, err
	}
	n.warnOfGatewayExposure()
	if n.gatewayReady != nil {
		n.gatewayReady(g.Server.Addr())
	}
	return g, nil
}

func (n Node) warnOfGatewayExposure() {
	switch {
	case !n.Settings.Gateway.IsExposed():
	case n.Settings.AllowUnauthenticated:
		n.Logger.Warn("unless RocketMQ has ACL, anyone who can connect to the gateway may send and consume; " +
			"turn ACL on, and remove --allow-unauthenticated")
	case n.Settings.TLSCert == "":
		n.Logger.Warn("the gateway's messages cross the network in the clear; set --tls-cert and --tls-key")
	}
}

// The methods below do nothing on a nil gateway, so that a node needn't ask whether it has one.

func (g *nodeGateway) close() {
	if g != nil {
		g.Server.Close()
		g.Guard.Close()
	}
}

func (g *nodeGateway) collectors() []prometheus.Collector {
	if g == nil {
		return nil
	}
	return g.Collectors()
}

func (g *nodeGateway) isStopping() bool { return g != nil && g.stopping.Load() }

func (g *nodeGateway) report(redisNow time.Time) *overview.Gateway {
	if g == nil {
		return nil
	}
	report := g.Report(redisNow)
	report.Cluster, report.TLS, report.Users = g.settings.Cluster, g.hasTLS, len(g.settings.Users())
	report.Stopping = g.stopping.Load()
	if _, port, _ := net.SplitHostPort(report.Addr); g.settings.Advertise != "" {
		report.Advertised = net.JoinHostPort(g.settings.Advertise, port)
	}
	return report
}

// start runs the gateway in the group, and returns the function that stops it. That one returns
// once the clients have moved to another node, or been answered and disconnected.
func (g *nodeGateway) start(ctx context.Context, group *errgroup.Group) (stop func()) {
	if g == nil {
		return func() {}
	}
	g.logger.Info("the gateway is listening", "addr", g.Server.Addr().String(), "cluster", g.settings.Cluster, "tls", g.hasTLS)
	serving, stopServing := context.WithCancel(ctx)
	drained := make(chan struct{})
	group.Go(func() error {
		defer close(drained)
		return g.Server.Run(serving)
	})
	group.Go(func() error {
		for wait.Sleep(serving, peersEvery) {
			g.peers(serving)
		}
		return nil
	})
	return func() {
		g.announceStop(ctx)
		stopServing()
		<-drained
	}
}

// announceStop saves the node's report ahead of its heartbeat, so that a peer that stops a moment
// later doesn't choose this node.
func (g *nodeGateway) announceStop(ctx context.Context) {
	g.stopping.Store(true)
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	if id := g.meter.Node().ID; id != "" {
		_ = g.messages.RefreshReport(ctx, id, announcedFor) // A peer also asks the gateway itself.
	}
}

// peers returns the gateways that could take this one's clients.
func (g *nodeGateway) peers(ctx context.Context) []string {
	if view, err := g.messages.Overview(ctx); err == nil {
		self := g.meter.Node()
		self.Gateway = g.report(view.Now)
		g.knownPeers.Store(new(overview.Summarize(view).GatewayPeers(self)))
	}
	return *cmp.Or(g.knownPeers.Load(), new([]string))
}
