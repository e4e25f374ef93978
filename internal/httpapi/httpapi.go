// Package httpapi serves delayd's HTTP API, which openapi.json describes. routes.go lists the routes,
// and serve.go has the checks that every request goes through. A handler decodes its JSON with
// package wire, and calls the caller's intake.
package httpapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// storeTimeout bounds a request's work in the store, so that a caller soon hears if Redis is down.
const storeTimeout = 5 * time.Second

// wideTimeout is for a request that can read every topic in every shard.
const wideTimeout = 20 * time.Second

// Store is the part of a [redisstore.View] that is about topics and the node. The API reaches
// messages and schedules only through the intake.
type Store interface {
	Pause(ctx context.Context, topic string) (message.Control, error)
	Resume(ctx context.Context, topic string) (message.Control, error)
	Limit(ctx context.Context, topic string, perSecond float64) (message.Control, error)
	Overview(ctx context.Context) (redisstore.Overview, error)
	Ping(ctx context.Context) error
	Now() time.Time
}

// Options configure the API. Intake and Store are required.
type Options struct {
	Intake *intake.Intake
	Store  Store
	// Tokens are those that callers may present. With none, any caller may do
	// anything, unless it may be another site's page in a browser.
	Tokens []access.Token
	// Hosts are the names that a node without tokens answers to: see [access.CheckBrowser].
	Hosts []string
	// Metrics answers GET /metrics. With nil there are none.
	Metrics http.Handler
	// Stopping, unless nil, reports whether the node is on its way out. It then serves on, but isn't ready.
	Stopping func() bool
	// Logger gets the errors that are no caller's fault. Nil discards them.
	Logger *slog.Logger
}

type server struct {
	store    Store
	metrics  http.Handler
	logger   *slog.Logger
	mux      *http.ServeMux
	hosts    []string
	stopping func() bool
	// callers are in the keyring's order. With an empty keyring there is one.
	keyring access.Keyring
	callers []caller
	pings   singleflight.Group
}

// New returns the handler of every route.
func New(options Options) http.Handler {
	s := &server{
		store:    options.Store,
		metrics:  options.Metrics,
		logger:   cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		mux:      http.NewServeMux(),
		hosts:    options.Hosts,
		stopping: options.Stopping,
		keyring:  access.NewKeyring(options.Tokens),
		callers:  newCallers(options.Tokens, options.Intake),
	}
	for _, route := range s.routes() {
		s.mux.Handle(route.pattern, s.handler(route))
	}
	s.mux.HandleFunc(fallbackPattern, s.refuseRoute)
	return s
}
