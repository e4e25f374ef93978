package gateway

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/wait"
)

// Nodes behind a load balancer share one address, so a route can't name another node. And a
// connection that is in use can't be closed without the risk of cutting off a send. But clients look
// their connections up by the address as it is spelled. So while a node stops, every node's routes
// put zeros before the port. A client then opens a new connection to the same port, the balancer
// gives it to a node that is serving, and the old connection falls silent.

const (
	// maxZeros is more than the stops that can follow each other before an unused connection closes.
	maxZeros = 8
	// detourLifetime is how long a node keeps to a detour after it last heard of it.
	detourLifetime = 2 * closeTimeout
)

// A detour is the spelling of ports during another node's stop. Each stop takes the next round, and
// so a spelling for which no client has a connection yet.
type detour struct {
	mu    sync.Mutex
	round uint32
	until time.Time
}

// follow begins or prolongs a detour. Of two that overlap, the later one serves both.
func (d *detour) follow(round uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.round, d.until = max(d.round, round), time.Now().Add(detourLifetime)
}

func (d *detour) lastRound() uint32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.round
}

// spell writes a port's number for a route.
func (d *detour) spell(port int) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.until) {
		return strconv.Itoa(port)
	}
	return strings.Repeat("0", int(1+(d.round-1)%maxZeros)) + strconv.Itoa(port)
}

// leaveBalancer moves the clients to the nodes that share this one's address, such as peer.
func (g *Gateway) leaveBalancer(ctx context.Context, peer *link) {
	g.opts.Logger.Info("the gateway is leaving its load balancer")
	// The balancer's health check now fails. The brokers' ports still take what it sends meanwhile.
	_ = g.listener.Close()
	wait.Sleep(ctx, g.opts.RouteRefresh/routeMargin)
	g.ports.close()

	ctx, cancel := context.WithTimeout(ctx, g.routeLifetime())
	defer cancel()
	round, peers := max(g.detour.lastRound(), peer.round)+1, map[string]bool{peer.addr: true}
	for g.stop.pipes.Load() > 0 && g.announceDetour(ctx, round, peers) {
		if !wait.Sleep(ctx, peerInterval) {
			break
		}
	}
	g.stop.goAway.Store(true)
}

// announceDetour tells every node of a detour, and reports whether any is still serving. It adds to
// peers, so that a node that starts meanwhile is told too, and so that none is missed if Redis is away.
func (g *Gateway) announceDetour(ctx context.Context, round uint32, peers map[string]bool) bool {
	g.detour.follow(round)
	for _, addr := range g.listPeers(ctx) {
		peers[addr] = true
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var calls sync.WaitGroup
	served := make(chan struct{}, len(peers))
	for addr := range peers {
		calls.Go(func() {
			if l := g.dialPeer(ctx, addr); l != nil {
				defer l.close()
				_, _ = l.call(ctx, identityRequest(round).Append(nil)) // It is repeated shortly.
				served <- struct{}{}
			}
		})
	}
	calls.Wait()
	return len(served) > 0
}
