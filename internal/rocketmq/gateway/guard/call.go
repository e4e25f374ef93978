package guard

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// maxConnections bounds the guard's own connections: one for each broker and, with ACL, for each
// address that clients park from.
const maxConnections = 16_384

// route names one of the guard's connections.
type route struct {
	brokerAddr string
	// client is whom the broker takes the connection to be from. With none, that is the gateway.
	client netip.Addr
}

// call sends a request as it is. An answer that only says "not now" is an error.
func (g *Guard) call(ctx context.Context, to route, request *protocol.Frame) (*protocol.Frame, error) {
	client, err := g.clients.use(to, time.Now(), func() *remoting.Client {
		dialer := remoting.Dialer{TLS: g.options.Dialer.TLS, Dial: g.options.Dialer.Dial, OnBehalfOf: netip.AddrPortFrom(to.client, 0)}
		return dialer.NewClient(to.brokerAddr)
	})
	if err != nil {
		return nil, err
	}
	response, err := client.Call(ctx, request)
	if err != nil {
		return nil, err
	}
	switch response.Code {
	case protocol.CodeBusy, protocol.CodeNotAvailable, protocol.CodeGoAway:
		return nil, busyError{response}
	}
	return response, nil
}

// callAsDelayd signs the request with delayd's own login. It keeps the access key, which a refusal
// can quote, out of the response.
func (g *Guard) callAsDelayd(ctx context.Context, to route, request *protocol.Frame) (*protocol.Frame, error) {
	login := g.options.Dialer.Credentials
	response, err := g.call(ctx, to, login.Sign(request))
	if err == nil && response.Code == protocol.CodeNoPermission && login.AccessKey != "" {
		response.Remark = strings.ReplaceAll(response.Remark, login.AccessKey, "(hidden)")
	}
	return response, err
}

// busyError is the answer of a broker that is overloaded or stopping, or of a slave to a send.
type busyError struct{ response *protocol.Frame }

func (e busyError) Error() string { return unexpected(e.response).Error() }

func unexpected(response *protocol.Frame) error {
	return fmt.Errorf("it answered with code %d: %.200s", response.Code, response.Remark)
}
