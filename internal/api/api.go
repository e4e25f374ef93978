// Package api serves delayd's HTTP API, which openapi.json describes.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/message"
)

// storeTimeout bounds a request's work in the store, so that a caller hears
// soon that Redis is away.
const storeTimeout = 5 * time.Second

// Store is the part of *store.Store that the API uses.
type Store interface {
	Submit(ctx context.Context, messages ...message.Message) []message.Result
	Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error)
	Get(ctx context.Context, ref message.Ref) (message.Status, error)
	Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error)
	Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error)
	List(ctx context.Context, query message.Query) (message.Page, error)
	Stats(ctx context.Context) (message.Stats, error)
	Redrive(ctx context.Context, topic string) (int, error)
	Purge(ctx context.Context, topic string) (int, error)
	Ping(ctx context.Context) error
}

// Options configure the API. Store is required.
type Options struct {
	Store Store
	// Metrics answers GET /metrics. With nil there are none.
	Metrics http.Handler
	// Room is the node's machine room, for messages that name none.
	Room string
	// Logger gets the errors that are no caller's fault. Nil discards them.
	Logger *slog.Logger
}

type server struct {
	store   Store
	metrics http.Handler
	room    string
	logger  *slog.Logger
	mux     *http.ServeMux
	// held counts the bytes of the request bodies in memory.
	held *semaphore.Weighted
}

// New returns the handler of every route.
func New(options Options) http.Handler {
	s := &server{
		store:   options.Store,
		metrics: options.Metrics,
		room:    options.Room,
		logger:  cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		mux:     http.NewServeMux(),
		held:    semaphore.NewWeighted(maxHeldBytes),
	}
	for _, route := range s.routes() {
		s.mux.Handle(route.pattern, s.handler(route))
	}
	s.mux.HandleFunc(fallbackPattern, s.refuseRoute)
	return s
}
