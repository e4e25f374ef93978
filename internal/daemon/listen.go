package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/delayd/delayd/internal/httpapi/access"
)

// listen opens the API's listener, with TLS if the node has a certificate.
func (n Node) listen(ctx context.Context) (net.Listener, error) {
	listener, err := listen(ctx, n.Settings.Listen, "--listen")
	if err != nil {
		return nil, err
	}
	switch exposed := !access.IsLoopback(n.Settings.Listen); {
	case exposed && len(n.Settings.Tokens()) == 0:
		n.Logger.Warn("anyone who can connect may read, send and cancel messages; set --admin-token")
	case exposed && n.Settings.TLSCert == "":
		n.Logger.Warn("tokens and messages cross the network in the clear, unless a proxy adds TLS; set --tls-cert and --tls-key")
	}
	if n.Settings.TLSCert == "" {
		return listener, nil
	}
	secure, err := newTLS(n.Settings.Certificate, n.Logger)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return tls.NewListener(listener, secure), nil
}

func listen(ctx context.Context, addr, flag string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use; stop what listens there, or choose another address with %s", addr, flag)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}
