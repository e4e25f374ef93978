package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

const (
	typeJSON    = "application/json"
	typeProblem = "application/problem+json"
	typeText    = "text/plain; charset=utf-8"
)

// writeHeader starts an answer. Answers quote users' text, so nosniff keeps a browser from running one as HTML.
func writeHeader(w http.ResponseWriter, status int, contentType string) {
	header := w.Header()
	header["Content-Type"] = []string{contentType}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	w.WriteHeader(status)
}

// write sends a whole answer. A write fails only if the caller has gone, and
// then there is nobody to tell.
func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	writeHeader(w, status, contentType)
	_, _ = w.Write(append(body, '\n')) //nolint:gosec // writeHeader has said that it is no HTML.
}

// answerJSON returns err if there is one, and otherwise sends the body with the status 200.
func answerJSON(w http.ResponseWriter, body []byte, err error) error {
	if err == nil {
		write(w, http.StatusOK, typeJSON, body)
	}
	return err
}

func writeResult(w http.ResponseWriter, status int, result *message.Result) {
	write(w, status, typeJSON, wire.AppendResult(make([]byte, 0, len(result.Body)+384), result))
}

func (s *server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	problem := s.problem(r, err)
	if problem.Status == http.StatusTooManyRequests || problem.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", strconv.Itoa(int(wire.RetryAfter.Seconds())))
	}
	body := wire.AppendProblem(nil, problem)
	// With a Content-Length, the client has the whole answer while discardRest still reads its request.
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+len("\n")))
	write(w, problem.Status, typeProblem, body)
	switch problem.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		discardRest(w, r)
	}
}

func callersFault(problem *wire.Problem) bool {
	return problem.Status < http.StatusInternalServerError && problem.Status != http.StatusTooManyRequests
}

// problem returns the problem document that tells the caller of err. It logs only unexpected errors,
// so that an outage doesn't write a line for each request.
func (s *server) problem(r *http.Request, err error) *wire.Problem {
	if refusal, ok := errors.AsType[*intake.ScopeError](err); ok {
		return outOfScope(refusal)
	}
	switch {
	case errors.Is(err, redisstore.ErrBusy):
		return wire.NewProblem(http.StatusTooManyRequests, wire.CodeBusy, err.Error())
	case errors.Is(err, redisstore.ErrFull):
		return wire.NewProblem(http.StatusServiceUnavailable, wire.CodeStoreFull, err.Error())
	case errors.Is(err, redisstore.ErrCorrupt):
		return wire.NewProblem(http.StatusInternalServerError, wire.CodeCorrupt, err.Error())
	case errors.Is(err, redisstore.ErrNewerFormat):
		return unavailable(err.Error() + ", or call one that is upgraded")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return unavailable("redis didn't answer in time; check it, and try again")
	case errors.Is(err, redisstore.ErrUnavailable):
		return unavailable(err.Error() + "; check it, and try again")
	}
	problem := wire.ProblemOf(err)
	if problem.Code != wire.CodeInternal {
		return problem
	}
	s.logger.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
	return wire.NewProblem(http.StatusInternalServerError, wire.CodeInternal,
		"the node met an unexpected error; its log has the cause")
}

// unavailable is the one 503 after which the request may have had an effect.
func unavailable(detail string) *wire.Problem {
	return wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable, detail)
}
