package daemon

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"
)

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

// get keeps the last good pair, since a renewal writes its two files one after the other.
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
