// Package gateway stands between RocketMQ's clients and a real cluster, so that a client adopts
// delayd by changing its name server's address.
//
// The gateway listens as a name server, and changes the routes that it passes back so that they
// name its own ports: one for each server of each broker. On those ports it passes frames both ways
// as they are, over one connection to the broker for each client's. It takes out only the requests
// that package park wants, and answers those itself.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Settings are what a user chooses.
type Settings struct {
	// Listen is the address that clients use as their name server.
	Listen string
	// Advertise is the host that routes name. If it is empty, they name the address at which the
	// client reached this node.
	Advertise string
}

// Options are the gateway's collaborators.
type Options struct {
	// NameServers are the real ones, and Dialer connects to them.
	NameServers []string
	Dialer      remoting.Dialer

	Guard  Guard
	Parker Parker
	Slots  Slots

	// TLS, if set, serves the clients that begin with a TLS handshake.
	TLS *tls.Config
	// Peers, if set, returns the [Stats.PeerAddr] of the other nodes' gateways. It may be out of date.
	Peers func(ctx context.Context) []string
	// RouteRefresh is how often clients ask for their routes. Zero means 30 s, as in every client.
	RouteRefresh time.Duration
	// KeepAlive is how long a broker may hear nothing from a client that is busy. Zero means 40 s.
	KeepAlive time.Duration
	Logger    *slog.Logger
}

// Guard opens a client's connection to a real broker.
type Guard interface {
	Dial(ctx context.Context, peer guard.Peer) (net.Conn, error)
}

// Parker answers the requests that are delayd's to answer. [park.Parker] describes the methods.
type Parker interface {
	Take(request *protocol.Frame) *park.Request
	Answer(ctx context.Context, peer guard.Peer, requests []*park.Request) []*protocol.Frame
}

// Slots gives each name a small number for good, which is the same on every node.
type Slots interface {
	Slot(ctx context.Context, name string) (int, error)
	Slots(ctx context.Context) (map[string]int, error)
}

// A Gateway serves one RocketMQ cluster's clients.
type Gateway struct {
	opts      Options
	advertise string
	listener  net.Listener // the name server's port
	ports     *ports
	upstream  *nameServers
	counters  *counters

	// The node's budgets of memory, in bytes.
	largeFrames, parked *semaphore.Weighted

	tasks  sync.WaitGroup
	stop   stopState
	detour detour
	// routedAt is when a client last got a route that names this node.
	routedAt atomic.Pointer[time.Time]
}

// Listen opens the name server's port, and the ports of the brokers that are running. It succeeds
// while RocketMQ or Redis is down. The caller must then call Run or Close.
func Listen(ctx context.Context, settings Settings, opts Options) (*Gateway, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.RouteRefresh = cmp.Or(opts.RouteRefresh, defaultRouteRefresh)
	opts.KeepAlive = cmp.Or(opts.KeepAlive, defaultKeepAlive)
	if len(opts.NameServers) == 0 {
		return nil, errors.New("--gateway-listen needs a RocketMQ cluster to stand before; give its name server with --rocketmq")
	}
	advertise := strings.Trim(settings.Advertise, "[]")
	if err := checkAdvertise(advertise); err != nil {
		return nil, err
	}
	g := &Gateway{
		opts: opts, advertise: advertise, upstream: newNameServers(opts), counters: newCounters(opts.Logger),
		largeFrames: semaphore.NewWeighted(maxLargeFrameBytes), parked: semaphore.NewWeighted(maxParkedBytes),
	}
	// This comes first, since a port that is open but not yet served would keep the question waiting.
	endpoints := g.upstream.survey(ctx)
	if err := g.upstream.loop(); err != nil {
		g.upstream.close()
		return nil, err
	}
	var err error
	if g.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen); err != nil {
		g.upstream.close()
		return nil, fmt.Errorf("the gateway can't listen: %w; give --gateway-listen a free address of this host, such as 127.0.0.1:9877", err)
	}
	g.ports = newPorts(addrPort(g.Addr()), advertise == "", opts)
	g.ports.loadSlots(ctx)
	g.ports.update(ctx, endpoints)
	return g, nil
}

func checkAdvertise(host string) error {
	ip, err := netip.ParseAddr(host)
	switch {
	case ip.IsUnspecified():
		return fmt.Errorf("--gateway-advertise %s is no address that a client can dial; name this node or its load balancer, or leave it out", host)
	case err != nil && strings.ContainsAny(host, ":/@,;\" \t"):
		return errors.New("--gateway-advertise takes one host with no port, such as delayd.example.com, since each broker gets a port of its own")
	}
	return nil
}

// Addr is the address that clients use as their name server.
func (g *Gateway) Addr() net.Addr { return g.listener.Addr() }

// Run serves clients until ctx ends, and then for as long as a clean stop takes, which is at most
// [MaxStopTime]. It fails only if the name server that it was given turns out to be a gateway.
func (g *Gateway) Run(ctx context.Context) error {
	serving, end := context.WithCancel(context.WithoutCancel(ctx))
	defer g.Close()
	defer g.tasks.Wait()
	defer g.closeListeners()
	defer end()

	g.stop.leaving, g.stop.leave = context.WithCancel(serving)
	g.stop.startedAt = time.Now()
	g.tasks.Go(func() { g.accept(serving, g.listener, g.serveNameServer) })
	g.ports.serveWith(func(p *port, listener net.Listener) {
		g.tasks.Go(func() {
			g.accept(serving, listener, func(ctx context.Context, c *client) { g.servePipe(ctx, c, p) })
		})
	})
	looped := make(chan error, 1)
	g.tasks.Go(func() { looped <- g.watch(serving) })

	select {
	case err := <-looped:
		return err
	case <-ctx.Done():
		g.drain(serving)
		return nil
	}
}

// watch follows the cluster's brokers, so that a port is open before any client asks for it. Behind
// a load balancer, a client's route may come from one node and its connection go to another.
func (g *Gateway) watch(ctx context.Context) error {
	ticker := time.NewTicker(surveyInterval)
	defer ticker.Stop()
	for {
		g.ports.update(ctx, g.upstream.survey(ctx))
		if err := g.upstream.loop(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// Close releases a gateway that will not be run. After Run it does nothing.
func (g *Gateway) Close() {
	g.closeListeners()
	g.upstream.close()
}

func (g *Gateway) closeListeners() {
	_ = g.listener.Close()
	g.ports.close()
}

// addrPort returns a TCP address, with IPv4 in its short form even on a socket that serves IPv6 too.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}
