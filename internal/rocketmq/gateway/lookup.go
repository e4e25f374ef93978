package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A lookups serves one client of the name server's port.
type lookups struct {
	g      *Gateway
	client *client
	// fromGateway says that the client is a gateway, whose requests must go to no other gateway.
	fromGateway bool
	// The links are opened when they are first needed.
	nameServer, successor *link
}

// serveNameServer answers a client's requests one by one. Clients make few, and each takes little time.
func (g *Gateway) serveNameServer(ctx context.Context, c *client) {
	l := &lookups{g: g, client: c}
	defer func() {
		l.nameServer.close()
		l.successor.close()
	}()
	for {
		frames, err := c.in.frames(ctx)
		if err != nil {
			g.noteBadFrame(c, err)
			return
		}
		for len(frames) > 0 {
			var request protocol.RawFrame
			request, frames = protocol.CutFrame(frames)
			response, err := l.answer(ctx, request)
			if err != nil {
				// A client keeps its routes when a lookup fails. Closing the connection then makes it
				// try the next name server on its list, which a failure alone does not.
				_ = c.out.write(appendResponse(nil, request.Envelope(), failure(protocol.CodeSystemError, err.Error())))
				return
			}
			if c.out.write(response) != nil {
				return
			}
		}
	}
}

func (l *lookups) answer(ctx context.Context, request protocol.RawFrame) ([]byte, error) {
	request, err := request.Reencode()
	if err != nil {
		l.g.noteBadFrame(l.client, err)
		return nil, err
	}
	e := request.Envelope()
	if round, ok := decodeIdentityRequest(request); ok {
		l.fromGateway = true
		if round != 0 && l.g.advertise != "" {
			l.g.detour.follow(round)
		}
		return appendResponse(nil, e, l.g.identity().response()), nil
	}
	switch {
	case e.IsResponse():
		return nil, nil
	case comesFromBroker(e.Code):
		// The name server would tie the broker's life to the gateway's connection.
		err := errors.New("a broker must register with RocketMQ's own name server; correct its namesrvAddr")
		l.g.counters.refuse(RefusedNotClient, l.client.socket.RemoteAddr(), err)
		return appendResponse(nil, e, failure(protocol.CodeNoPermission, err.Error())), nil
	case e.Code == requestConfigure:
		// A name server checks no login, and its settings include the paths that it writes to.
		return appendResponse(nil, e, failure(protocol.CodeNoPermission, "change a name server's settings at its own address")), nil
	case !isLookup(e.Code) && !l.client.remote.Addr().IsLoopback():
		// The brokers' ACL is all that guards a gateway on the network, and it doesn't cover these.
		return appendResponse(nil, e, failure(protocol.CodeNoPermission, "it passes on only lookups from other hosts; use the real name server")), nil
	case changesNameServer(e.Code):
		return l.g.upstream.tellAll(ctx, request)
	case namesBrokers(e.Code) && e.WantsResponse():
		return l.route(ctx, request)
	default:
		return l.g.upstream.ask(ctx, &l.nameServer, request)
	}
}

// route answers a request for brokers' addresses with the gateway's. It never lets a real address
// through, since a delayed message that went straight to a broker might be delivered early.
func (l *lookups) route(ctx context.Context, request protocol.RawFrame) ([]byte, error) {
	if l.fromGateway && l.g.stop.begun.Load() {
		return nil, errors.New("this node is stopping too")
	}
	if response := l.askSuccessor(ctx, request); response != nil {
		return response, nil
	}
	response, err := l.g.upstream.ask(ctx, &l.nameServer, request)
	if err != nil || response.Envelope().Code != protocol.CodeSuccess {
		return response, err
	}
	ctx, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	host := cmp.Or(l.g.advertise, l.client.local.Addr().WithZone("").String())
	body, err := protocol.RewriteAddrs(response.Body(), func(e protocol.Endpoint) (string, error) {
		number, err := l.g.ports.portFor(ctx, e)
		return net.JoinHostPort(host, l.g.detour.spell(number)), err
	})
	if err != nil {
		return nil, fmt.Errorf("the route can't be served: %w", err)
	}
	l.g.routedAt.Store(new(time.Now()))
	return response.WithBody(body), nil
}

// askSuccessor returns the route that a peer gives, if this node is handing its clients over.
func (l *lookups) askSuccessor(ctx context.Context, request protocol.RawFrame) protocol.RawFrame {
	addr := l.g.stop.successor.Load()
	if addr == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if l.successor == nil || l.successor.addr != *addr {
		l.successor.close()
		if l.successor = l.g.dialPeer(ctx, *addr); l.successor == nil {
			return nil
		}
	}
	response, err := l.successor.call(ctx, request)
	if err != nil || isBusy(response.Envelope().Code) {
		l.successor.close()
		l.successor = nil
		return nil
	}
	return response
}
