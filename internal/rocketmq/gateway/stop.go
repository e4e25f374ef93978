package gateway

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/wait"
)

// MaxStopTime bounds how long Run goes on after its context has ended.
const MaxStopTime = defaultRouteRefresh + 2*defaultRouteRefresh/routeMargin + closeTimeout

const (
	defaultRouteRefresh = 30 * time.Second
	// A hand-over lasts for one refresh of the routes and this fraction of another, in which a
	// consumer sends its first heartbeat by the new route. A load balancer gets the same fraction to
	// notice that the node has gone.
	routeMargin = 6
	// closeTimeout bounds the closing of the connections that are left after that.
	closeTimeout = 5 * time.Second

	peerTimeout  = time.Second
	peerInterval = time.Second
)

// stopState is how far a clean stop has got.
type stopState struct {
	startedAt time.Time
	// pipes counts the connections to brokers' ports.
	pipes atomic.Int64

	begun atomic.Bool
	// successor is the peer whose routes are given out in place of this node's.
	successor atomic.Pointer[string]
	// goAway says that a client that connects again will reach another node.
	goAway atomic.Bool
	// leaving ends when the pipes are to close.
	leaving context.Context
	leave   context.CancelFunc
}

// drain moves the clients elsewhere, as far as it can, and then closes their connections.
func (g *Gateway) drain(ctx context.Context) {
	g.stop.begun.Store(true)
	if g.counters.connections.Load() > 0 {
		ctx, cancel := context.WithTimeout(ctx, MaxStopTime-closeTimeout)
		defer cancel()
		switch peer := g.findPeer(ctx); {
		case peer == nil:
		case peer.advertised != "" && peer.advertised == g.identity().advertised:
			g.leaveBalancer(ctx, peer)
		default:
			g.handOver(ctx, peer.addr)
		}
	}
	g.closeListeners()
	g.stop.leave()
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	for g.stop.pipes.Load() > 0 && ctx.Err() == nil {
		wait.Sleep(ctx, pause/5)
	}
}

// handOver gives out a peer's routes until every route that names this node has been refreshed. It
// ends sooner if the clients have gone, or if no peer is left to take them.
func (g *Gateway) handOver(ctx context.Context, successor string) {
	g.stop.successor.Store(&successor)
	if g.routesLastFor() <= 0 {
		return
	}
	g.opts.Logger.Info("the gateway is handing its clients over", "to", successor, "for", g.routesLastFor().Round(time.Second))
	// The time is read afresh, since this node gives out its own route whenever the peer fails to.
	for wait.Sleep(ctx, min(peerInterval, g.routesLastFor())) && g.routesLastFor() > 0 && g.counters.connections.Load() > 0 {
		peer := g.findPeer(ctx)
		if peer == nil {
			return
		}
		g.stop.successor.Store(&peer.addr)
	}
}

// routesLastFor returns how much longer a client may use a route that names this node.
func (g *Gateway) routesLastFor() time.Duration {
	routedAt := g.stop.startedAt // Before its first route, it may have had clients from an earlier run.
	if at := g.routedAt.Load(); at != nil {
		routedAt = *at
	}
	return time.Until(routedAt.Add(g.routeLifetime()))
}

// routeLifetime is how long clients may go on using a route.
func (g *Gateway) routeLifetime() time.Duration {
	return g.opts.RouteRefresh + g.opts.RouteRefresh/routeMargin
}

func (g *Gateway) listPeers(ctx context.Context) []string {
	if g.opts.Peers == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	return slices.Clone(g.opts.Peers(ctx))
}

// findPeer returns a closed link to a peer that is serving, or nil. It keeps to the successor while
// that serves, so that clients move only once, and even if Redis is away.
func (g *Gateway) findPeer(ctx context.Context) *link {
	try := func(addr string) *link {
		ctx, cancel := context.WithTimeout(ctx, peerTimeout)
		defer cancel()
		l := g.dialPeer(ctx, addr)
		l.close()
		return l
	}
	if addr := g.stop.successor.Load(); addr != nil {
		if l := try(*addr); l != nil {
			return l
		}
	}
	addrs := g.listPeers(ctx)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	const maxTries = 3
	for _, addr := range addrs[:min(len(addrs), maxTries)] {
		if l := try(addr); l != nil {
			return l
		}
	}
	return nil
}

// dialPeer returns nil unless addr is a gateway that is serving.
func (g *Gateway) dialPeer(ctx context.Context, addr string) *link {
	var dialer remoting.Dialer
	if g.opts.TLS != nil {
		//nolint:gosec // A peer's address comes from Redis, and is seldom one that its certificate names.
		dialer.TLS = &tls.Config{InsecureSkipVerify: true}
	}
	l, err := dialLink(ctx, dialer, addr)
	if err != nil {
		return nil
	}
	if !l.isGateway || l.stopping {
		l.close()
		return nil
	}
	return l
}

func (g *Gateway) identity() identity {
	own := identity{isGateway: true, stopping: g.stop.begun.Load(), round: g.detour.lastRound()}
	if g.advertise != "" {
		own.advertised = net.JoinHostPort(g.advertise, strconv.Itoa(int(addrPort(g.Addr()).Port())))
	}
	return own
}
