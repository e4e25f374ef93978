package httpapi

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/httpapi/console"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/overview"
)

// readyTimeout is short, so that a prober hears "not ready" rather than nothing.
// It outlasts the store's wait for replicas, so that the answer can name them.
const readyTimeout = 3 * time.Second

//go:embed openapi.json
var openAPI []byte

// serveConsole needs no token, since the files hold no data. The page's calls to the API do need one.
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
	if s.stopping != nil && s.stopping() {
		return unavailable("the node is stopping; use another")
	}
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
			// Anyone may ask, so the error, which has Redis's address, is not shown.
			return unavailable("redis can't be reached; the node's log has the cause")
		}
		if result.Err != nil {
			return result.Err
		}
		return healthy(ctx, w, r)
	}
}

func (s *server) cluster(ctx context.Context, w http.ResponseWriter, _ request) error {
	view, err := s.store.Overview(ctx)
	if err != nil {
		return err
	}
	text, err := json.Marshal(overview.Summarize(view), jsontext.AllowInvalidUTF8(true))
	return answerJSON(w, text, err)
}

const (
	profilesPath = "/debug/pprof/"
	// maxProfileSeconds is under transferTimeout, because an execution trace is sent while it is taken.
	maxProfileSeconds = 45
)

// profiles are those of package pprof that a node serves. Its cmdline is not, since flags can hold secrets.
var profiles = []string{"profile", "trace", "heap", "allocs", "goroutine", "threadcreate"}

func listProfiles(_ context.Context, w http.ResponseWriter, _ request) error {
	write(w, http.StatusOK, typeText, []byte(profilesPath+strings.Join(profiles, "\n"+profilesPath)))
	return nil
}

func serveProfile(_ context.Context, w http.ResponseWriter, r request) error {
	name := r.PathValue("profile")
	if !slices.Contains(profiles, name) {
		return wire.NewProblem(http.StatusNotFound, wire.CodeUnknownRoute,
			fmt.Sprintf("there is no profile %.32q; use one of %s", name, strings.Join(profiles, ", ")))
	}
	if seconds, _ := strconv.Atoi(r.query.Get("seconds")); r.query.Has("seconds") && (seconds < 1 || seconds > maxProfileSeconds) {
		return wire.Invalid("seconds", "use a whole number from 1 to %d", maxProfileSeconds)
	}
	switch name {
	case "profile":
		pprof.Profile(w, r.Request)
	case "trace":
		pprof.Trace(w, r.Request)
	default:
		pprof.Handler(name).ServeHTTP(w, r.Request)
	}
	return nil
}
