package gateway

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

var errNoAnswer = errors.New("it did not answer in time")

// A gateway's first request on any connection to a name server asks for this setting. A real name
// server has no such setting. A gateway answers with its identity, and knows from then on that the
// asker is no client. That keeps requests from going round in a circle.
const identityNamespace = "DELAYD_GATEWAY"

// An identity is what a gateway says of itself.
type identity struct {
	isGateway bool
	stopping  bool
	// advertised is its advertised host and its port. Nodes behind one load balancer have the same.
	advertised string
	// round is that of the last [detour] that it has heard of.
	round uint32
}

// identityRequest asks who is there. Unless round is zero, it also announces that [detour].
func identityRequest(round uint32) *protocol.Frame {
	return &protocol.Frame{Code: requestGetSetting, Fields: protocol.Fields{
		"namespace": identityNamespace, "key": "identity", "round": protocol.Decimal(int64(round)),
	}}
}

func decodeIdentityRequest(request protocol.RawFrame) (round uint32, ok bool) {
	decoded, err := request.Decode()
	if err != nil || decoded.Code != requestGetSetting || decoded.Fields["namespace"] != identityNamespace {
		return 0, false
	}
	return uint32(decoded.Fields.Number("round")), true
}

func (i identity) response() *protocol.Frame {
	state := "serving"
	if i.stopping {
		state = "stopping"
	}
	return &protocol.Frame{Fields: protocol.Fields{"gateway": state, "advertised": i.advertised, "round": protocol.Decimal(int64(i.round))}}
}

func decodeIdentity(response *protocol.Frame) identity {
	state := response.Fields["gateway"]
	return identity{
		isGateway: state != "", stopping: state == "stopping",
		advertised: response.Fields["advertised"], round: uint32(response.Fields.Number("round")),
	}
}

// Identify reports whether the name server at addr is a delayd gateway.
func Identify(ctx context.Context, dialer remoting.Dialer, addr string) (isGateway bool, err error) {
	l, err := dialLink(ctx, dialer, addr)
	if err != nil {
		return false, err
	}
	l.close()
	return l.isGateway, nil
}

// A link is a connection to a name server or to a peer. It carries one request at a time, as
// bytes, since a name server chooses the form of a route by the client's version.
type link struct {
	identity
	addr string
	conn net.Conn
}

func dialLink(ctx context.Context, dialer remoting.Dialer, addr string) (*link, error) {
	conn, err := dialer.Connect(ctx, addr)
	if err != nil {
		return nil, err
	}
	l := &link{addr: addr, conn: conn}
	raw, err := l.call(ctx, identityRequest(0).Append(nil))
	if err != nil {
		l.close()
		return nil, err
	}
	response, err := raw.Decode()
	if err != nil {
		l.close()
		return nil, err
	}
	l.identity = decodeIdentity(response)
	return l, nil
}

// call returns the response, or nil for a request that wants none. After an error, the link is of no
// more use.
func (l *link) call(ctx context.Context, request protocol.RawFrame) (response protocol.RawFrame, err error) {
	expire := context.AfterFunc(ctx, func() { _ = l.conn.SetDeadline(time.Unix(1, 0)) })
	defer func() {
		if !expire() {
			response, err = nil, errNoAnswer
		}
	}()
	asked := request.Envelope()
	if _, err := l.conn.Write(request); err != nil || !asked.WantsResponse() {
		return nil, err
	}
	for {
		response, err := protocol.ReadRawFrame(l.conn)
		if err != nil {
			return nil, err
		}
		if e := response.Envelope(); e.IsResponse() && e.Opaque == asked.Opaque {
			return response, nil
		}
	}
}

func (l *link) close() {
	if l != nil {
		abort(l.conn)
	}
}
