package httpapi

import (
	"context"
	_ "embed"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/delayd/delayd/internal/httpapi/console"
)

// readyTimeout is short, so that a prober hears "not ready" rather than nothing.
// It outlasts the store's wait for replicas, so that the answer can name them.
const readyTimeout = 3 * time.Second

//go:embed openapi.json
var openAPI []byte

// serveConsole needs no token, since the files hold no data. Their calls of the API do.
func serveConsole(_ context.Context, w http.ResponseWriter, r request) error {
	console.Serve(w, r.Request)
	return nil
}

func serveOpenAPI(_ context.Context, w http.ResponseWriter, _ request) error {
	writeHeader(w, http.StatusOK, typeJSON)
	_, _ = w.Write(openAPI) // The caller has gone.
	return nil
}

func healthy(_ context.Context, w http.ResponseWriter, _ request) error {
	return answerJSON(w, []byte(`{"status":"ok"}`), nil)
}

// scrape serves the Prometheus metrics.
func (s *server) scrape(_ context.Context, w http.ResponseWriter, r request) error {
	if s.metrics == nil {
		write(w, http.StatusOK, typeText, nil)
	} else {
		s.metrics.ServeHTTP(w, r.Request)
	}
	return nil
}

// ready answers whether Redis would take a message now. Concurrent probes share one ping: they need
// no token, so anyone could otherwise use up the connections to Redis.
func (s *server) ready(ctx context.Context, w http.ResponseWriter, r request) error {
	ping := s.pings.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		return nil, s.store.Ping(ctx)
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-ping:
		if _, unreachable := errors.AsType[*net.OpError](result.Err); unreachable {
			// Anyone may ask, and the error has Redis's address.
			return unavailable("redis can't be reached; the node's log has the cause")
		}
		if result.Err != nil {
			return result.Err
		}
		return healthy(ctx, w, r)
	}
}
