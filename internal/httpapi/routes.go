package httpapi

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

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/message"
)

// route is one operation, and all that a request for it may carry.
type route struct {
	pattern string
	// role is what a token needs. It must also cover the {topic} of the pattern, if there is one.
	role  access.Role
	serve serveFunc
	// params are its query parameters.
	params []string
	// maxBodyBytes is zero if it takes no body.
	maxBodyBytes int64
	// loadBytes is the most that it reads from Redis, if that can be large.
	loadBytes int64
	// timeout is zero for storeTimeout.
	timeout time.Duration
}

// serveFunc answers, or returns an error having written nothing.
type serveFunc func(ctx context.Context, w http.ResponseWriter, r request) error

// request is what a route gets, once it is within the route's limits.
type request struct {
	*http.Request
	query url.Values
	body  *heldBody
	// caller is nil on a route that needs no token.
	caller *caller
}

func (s *server) routes() []route {
	byRef, byReason := []string{"topic", "order_key"}, []string{"reason"}
	return []route{
		{pattern: "POST /v1/messages", role: access.Submit, serve: s.submit, maxBodyBytes: maxMessageBytes},
		{pattern: "POST /v1/messages/batch", role: access.Submit, serve: s.submitBatch, maxBodyBytes: message.MaxBatchBytes},
		{pattern: "POST /v1/messages/cancel", role: access.Submit, serve: s.cancelBulk, maxBodyBytes: maxBulkBytes, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "PUT /v1/messages/{id}", role: access.Submit, serve: s.replace, params: byRef, maxBodyBytes: maxMessageBytes},
		{pattern: "GET /v1/messages/{id}", role: access.Read, serve: s.get, params: byRef, loadBytes: messageLoadBytes},
		{pattern: "PATCH /v1/messages/{id}", role: access.Submit, serve: s.reschedule, params: byRef, maxBodyBytes: maxSmallBytes, loadBytes: messageLoadBytes},
		{pattern: "DELETE /v1/messages/{id}", role: access.Submit, serve: s.cancel, params: []string{"topic", "order_key", "force", "remember"}},
		{pattern: "GET /v1/messages", role: access.Read, serve: s.list, params: append(wire.FilterNames(), "limit", "cursor"), timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "GET /v1/stats", role: access.Read, serve: s.stats, timeout: wideTimeout, loadBytes: messageLoadBytes},
		{pattern: "GET /v1/forecast", role: access.Read, serve: s.forecast, params: []string{"span", "topic"}, timeout: wideTimeout, loadBytes: messageLoadBytes},
		{pattern: "GET /v1/cluster", role: access.Read, serve: s.cluster, loadBytes: messageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/pause", role: access.Admin, serve: s.pause},
		{pattern: "POST /v1/topics/{topic}/resume", role: access.Admin, serve: s.resume},
		{pattern: "PUT /v1/topics/{topic}/limit", role: access.Admin, serve: s.limit, maxBodyBytes: maxSmallBytes},
		{pattern: "GET /v1/topics/{topic}/dead", role: access.Read, serve: s.countDead, params: []string{"cursor"}, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/redrive", role: access.Admin, serve: s.redrive, params: byReason, timeout: wire.SweepTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/purge", role: access.Admin, serve: s.purge, params: byReason, timeout: wire.SweepTimeout, loadBytes: pageLoadBytes},
		{pattern: "PUT /v1/schedules/{name}", role: access.Submit, serve: s.putSchedule, maxBodyBytes: maxScheduleBytes, loadBytes: scheduleLoadBytes},
		{pattern: "GET /v1/schedules/{name}", role: access.Read, serve: onSchedule(intake.Schedules.Get), loadBytes: scheduleLoadBytes},
		{pattern: "DELETE /v1/schedules/{name}", role: access.Submit, serve: onSchedule(intake.Schedules.Delete), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/pause", role: access.Submit, serve: onSchedule(intake.Schedules.Pause), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/resume", role: access.Submit, serve: onSchedule(intake.Schedules.Resume), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/run", role: access.Submit, serve: s.runSchedule, loadBytes: scheduleLoadBytes},
		{pattern: "GET /v1/schedules", role: access.Read, serve: s.listSchedules, params: []string{"limit", "cursor"}, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/schedules/preview", role: access.Read, serve: s.preview, maxBodyBytes: maxSmallBytes},
		{pattern: "GET /healthz", role: anyone, serve: healthy},
		{pattern: "GET /readyz", role: anyone, serve: s.ready, timeout: readyTimeout},
		{pattern: "GET /metrics", role: access.Read, serve: s.scrape, loadBytes: messageLoadBytes},
		{pattern: "GET /openapi.json", role: anyone, serve: describe},
		{pattern: "GET /debug/pprof/{$}", role: access.Admin, serve: listProfiles},
		{pattern: "GET /debug/pprof/{profile}", role: access.Admin, serve: serveProfile, params: []string{"seconds", "debug", "gc"}, loadBytes: messageLoadBytes},
		{pattern: "GET /{$}", role: anyone, serve: serveConsole},
		{pattern: "GET /console/{file}", role: anyone, serve: serveConsole},
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawPath != "" {
		r.URL.RawPath = encodeSegments(r.URL.RawPath)
	}
	// The mux would redirect a/../b to b, and so a cancel to another message.
	if escaped := r.URL.EscapedPath(); path.Clean(escaped) != escaped && escaped != profilesPath || !path.IsAbs(escaped) {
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
	if route.role == "" {
		panic("api: the route " + route.pattern + " has no role")
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w = &pacedWriter{ResponseWriter: w}
		if err := s.serve(&route, w, r); err != nil {
			s.writeProblem(w, r, err)
		}
	}
}

// serve does the cheap checks first, and takes from a budget only what a request has earned.
func (s *server) serve(route *route, w http.ResponseWriter, httpRequest *http.Request) (err error) {
	r := request{Request: httpRequest, body: new(heldBody)}
	if route.role != anyone {
		if r.caller, err = s.authorize(route, w, r.Request); err != nil {
			return err
		}
		r.body.share = &r.caller.bodies
	}
	if r.query, err = parseQuery(r.URL.RawQuery, route.params); err != nil {
		return err
	}
	defer r.body.release()
	if route.maxBodyBytes > 0 {
		err = r.body.read(w, r.Request, route.maxBodyBytes)
	} else {
		err = r.body.expectNone(w, r.Request)
	}
	if err != nil {
		return err
	}
	if route.role != anyone {
		if err := r.admit(route); err != nil {
			return err
		}
		defer r.leave(route)
	}
	ctx, cancel := context.WithTimeout(r.Context(), cmp.Or(route.timeout, storeTimeout))
	defer cancel()
	return route.serve(ctx, w, r)
}

// admit counts a request as in flight. Its body has arrived, so a slow sender has held no place.
func (r request) admit(route *route) error {
	if err := r.caller.requests.take(1); err != nil {
		return err
	}
	if route.loadBytes > 0 {
		if err := r.caller.loads.await(r.Context(), route.loadBytes); err != nil {
			r.caller.requests.release(1)
			return err
		}
	}
	markServing(r.Request, true)
	return nil
}

func (r request) leave(route *route) {
	markServing(r.Request, false)
	if route.loadBytes > 0 {
		r.caller.loads.release(route.loadBytes)
	}
	r.caller.requests.release(1)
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
