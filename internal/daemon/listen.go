package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/delayd/delayd/internal/httpapi/access"
)

// listen opens the API's listener, with TLS unless secure is nil.
func (n Node) listen(ctx context.Context, secure *tls.Config) (net.Listener, error) {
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
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// openTLS returns nil for a node that has no certificate.
func (n Node) openTLS() (*tls.Config, error) {
	if n.Settings.TLSCert == "" {
		return nil, nil
	}
	return newTLS(n.Settings.Certificate, n.Logger)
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

// certificateTTL is how soon a renewed certificate is in use.
const certificateTTL = 10 * time.Second

// renewing is a certificate that is read again from its files, so that a renewal needs no restart.
type renewing struct {
	read   func() (*tls.Certificate, error)
	logger *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
	failing bool
}

// newTLS offers only HTTP/1.1, where the bound on connections also bounds the requests being read.
func newTLS(read func() (*tls.Certificate, error), logger *slog.Logger) (*tls.Config, error) {
	first, err := read()
	if err != nil {
		return nil, err
	}
	r := &renewing{read: read, logger: logger, current: first, readAt: time.Now()}
	return &tls.Config{GetCertificate: r.get, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, nil
}

// get keeps the last good certificate and key, since a renewal writes the two files one after the other.
func (r *renewing) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) >= certificateTTL {
		next, err := r.read()
		if err == nil {
			r.current = next
		} else if !r.failing {
			r.logger.Warn("can't read the certificate again; keeping the last one", "error", err)
		}
		r.readAt, r.failing = time.Now(), err != nil
	}
	return r.current, nil
}
