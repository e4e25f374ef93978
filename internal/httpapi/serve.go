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

	"github.com/delayd/delayd/internal/httpapi/wire"
)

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

// encodeSegments percent-encodes each segment of a path again. If a caller left any special
// character unencoded, as in {a}%2Fb, net/url would decode the whole path, and %2F would split the id.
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
		panic("httpapi: the route " + route.pattern + " has no role")
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w = &pacedWriter{ResponseWriter: w}
		if err := s.serve(&route, w, r); err != nil {
			s.writeProblem(w, r, err)
		}
	}
}

// serve takes a request through the checks that all routes share, the cheapest first, and then
// calls the route's handler.
func (s *server) serve(route *route, w http.ResponseWriter, httpRequest *http.Request) (err error) {
	r := request{Request: httpRequest, body: new(heldBody)}
	if route.role != anyone {
		r.caller, err = s.authorize(route, w, r.Request)
		if err != nil {
			return err
		}
		r.body.budget = &r.caller.bodies
	}
	r.query, err = parseQuery(r.URL.RawQuery, route.params)
	if err != nil {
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

// admit counts a request as in flight, until leave. It is called only once the body has arrived,
// so that slow senders can't use up the budget of requests.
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

// parseQuery refuses an unknown or repeated parameter. If a misspelt filter or order key were
// ignored, the call would act on the wrong messages.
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
