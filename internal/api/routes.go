package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/wire"
	"github.com/delayd/delayd/message"
)

// route is one operation, and all that a request for it may carry.
type route struct {
	pattern string
	// serve answers, or returns an error having written nothing.
	serve func(ctx context.Context, w http.ResponseWriter, r request) error
	// params are its query parameters.
	params []string
	// maxBodyBytes is zero if it takes no body.
	maxBodyBytes int64
	// timeout is zero for storeTimeout.
	timeout time.Duration
}

// request is what a route gets, once it is within the route's limits.
type request struct {
	*http.Request
	query url.Values
	body  []byte
}

func (s *server) routes() []route {
	byKey := []string{"order_key"}
	return []route{
		{pattern: "POST /v1/messages", serve: s.submit, maxBodyBytes: maxMessageBytes},
		{pattern: "POST /v1/messages/batch", serve: s.submitBatch, maxBodyBytes: message.MaxBatchBytes},
		{pattern: "PUT /v1/messages/{id}", serve: s.replace, params: byKey, maxBodyBytes: maxMessageBytes},
		{pattern: "GET /v1/messages/{id}", serve: s.get, params: byKey},
		{pattern: "PATCH /v1/messages/{id}", serve: s.reschedule, params: byKey, maxBodyBytes: maxSmallBytes},
		{pattern: "DELETE /v1/messages/{id}", serve: s.cancel, params: []string{"order_key", "force", "remember"}},
		{pattern: "GET /v1/messages", serve: s.list, params: []string{"topic", "state", "limit", "cursor"}},
		{pattern: "GET /v1/stats", serve: s.stats},
		{pattern: "POST /v1/topics/{topic}/redrive", serve: s.redrive, timeout: wire.SweepTimeout},
		{pattern: "POST /v1/topics/{topic}/purge", serve: s.purge, timeout: wire.SweepTimeout},
		{pattern: "GET /healthz", serve: healthy},
		{pattern: "GET /readyz", serve: s.ready, timeout: readyTimeout},
		{pattern: "GET /metrics", serve: s.scrape},
		{pattern: "GET /openapi.json", serve: describe},
		{pattern: "GET /{$}", serve: welcome},
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawPath != "" {
		r.URL.RawPath = encodeSegments(r.URL.RawPath)
	}
	// The mux would redirect a/../b to b, and so a cancel to another message.
	if escaped := r.URL.EscapedPath(); path.Clean(escaped) != escaped || !path.IsAbs(escaped) {
		s.writeProblem(w, r, unknownRoute(r))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// encodeSegments encodes each segment of a path afresh. If a caller left
// one character bare, as in {a}%2Fb, net/url would take the %2F for a separator.
func encodeSegments(rawPath string) string {
	segments := strings.Split(rawPath, "/")
	for i, segment := range segments {
		text, _ := url.PathUnescape(segment) // net/http has refused any bad escape.
		segments[i] = url.PathEscape(text)
	}
	return strings.Join(segments, "/")
}

func (s *server) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.serve(&route, w, r); err != nil {
			s.writeProblem(w, r, err)
		}
	}
}

func (s *server) serve(route *route, w http.ResponseWriter, r *http.Request) error {
	query, err := parseQuery(r.URL.RawQuery, route.params)
	if err != nil {
		return err
	}
	body := heldBody{budget: s.held}
	defer body.release()
	if route.maxBodyBytes > 0 {
		err = body.read(r, route.maxBodyBytes)
	} else {
		err = body.expectNone(r)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), cmp.Or(route.timeout, storeTimeout))
	defer cancel()
	return route.serve(ctx, w, request{Request: r, query: query, body: body.data})
}

// parseQuery refuses what it would otherwise drop: a caller whose filter or
// order key went unheard would act on the wrong messages.
func parseQuery(raw string, known []string) (url.Values, error) {
	if raw == "" {
		return nil, nil
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, wire.Invalid("query", "%v; percent-encode each value", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, wire.Unknown("query parameter", name, known)
		}
		if len(values) > 1 {
			return nil, wire.Invalid(name, "it is given twice; keep one")
		}
	}
	return query, nil
}

// fallbackPattern matches whatever no route does.
const fallbackPattern = "/"

// refuseRoute stands in for the mux's own 404 and 405, which are plain text.
func (s *server) refuseRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != fallbackPattern {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		s.writeProblem(w, r, unknownRoute(r))
		return
	}
	list := strings.Join(allowed, ", ")
	w.Header().Set("Allow", list)
	s.writeProblem(w, r, wire.NewProblem(http.StatusMethodNotAllowed, wire.CodeMethodNotAllowed,
		fmt.Sprintf("%.200q doesn't take %.16s; use one of %s", r.URL.EscapedPath(), r.Method, list)))
}

func unknownRoute(r *http.Request) error {
	return wire.NewProblem(http.StatusNotFound, wire.CodeUnknownRoute,
		fmt.Sprintf("no route matches %.200q; see /openapi.json, and percent-encode an id (a/b is a%%2Fb)", r.URL.EscapedPath()))
}
