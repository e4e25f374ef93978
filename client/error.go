package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

// ErrUnreachable means that no connection to the node could be made. Test for it with [errors.Is].
var ErrUnreachable = errors.New("nothing answers")

// Error is a request that failed. It wraps its cause: an error of package
// message, [ErrUnreachable], or the network's or the context's error.
type Error struct {
	// StatusCode is the HTTP status, or zero if no answer came.
	StatusCode int
	// Code is the API's stable name for the error, such as "too_late". It is
	// empty if the error didn't come from delayd.
	Code string
	// Retryable is set when the cause may pass, so that the same call could succeed later.
	Retryable bool
	// RetryAfter is the wait that the server asked for, if any.
	RetryAfter time.Duration
	// MaybeApplied is set when the call may have taken effect all the same.
	// A submit with the same id is safe to repeat even then, as is a cancel.
	MaybeApplied bool

	cause error
}

func (e *Error) Error() string {
	if e.MaybeApplied {
		return fmt.Sprintf("%v (the call may have taken effect)", e.cause)
	}
	return fmt.Sprint(e.cause)
}

func (e *Error) Unwrap() error {
	return e.cause
}

// networkError describes a request that got no whole answer.
func (c *Client) networkError(err error) *Error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return &Error{Retryable: true, cause: fmt.Errorf("%w at %s: %w", ErrUnreachable, c.origin, err)}
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return &Error{cause: fmt.Errorf("no secure connection to %s: %w", c.origin, err)}
	}
	return &Error{Retryable: true, MaybeApplied: true, cause: fmt.Errorf("no answer from %s: %w", c.origin, err)}
}

// answerError describes an answer other than 2xx.
func (c *Client) answerError(response *http.Response, body []byte) *Error {
	status := response.StatusCode
	var e *Error
	if problem := wire.DecodeProblem(body); problem != nil {
		e = statusError(status, problem.Code, problem)
	} else {
		// The body is not shown: a proxy's page can be long, and can quote the request.
		e = statusError(status, "", fmt.Errorf("%s answered %d %s; %s", c.origin, status, http.StatusText(status), advice(response)))
	}
	e.RetryAfter = retryAfter(response.Header.Get("Retry-After"))
	return e
}

func advice(response *http.Response) string {
	if target, err := response.Location(); err == nil {
		return fmt.Sprintf("redirects are not followed, so use the node's own URL (this one leads to %s://%s)", target.Scheme, target.Host)
	}
	if response.StatusCode == http.StatusBadRequest && response.TLS == nil {
		return "that is not delayd's answer, so check the URL (a node with a certificate needs https://) and any proxy"
	}
	return "that is not delayd's answer, so check the URL, the token and any proxy"
}

func statusError(status int, code string, cause error) *Error {
	e := &Error{StatusCode: status, Code: code, cause: cause}
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		e.Retryable = true
	}
	e.MaybeApplied = status >= http.StatusInternalServerError && code != wire.CodeStoreFull
	return e
}

// retryAfter reads the header, in seconds or as a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// afterTries returns a copy of e that has MaybeApplied set if an earlier try may have taken effect,
// unless e is the store's own answer about the message, which ends the doubt.
func (e *Error) afterTries(maybeApplied bool) *Error {
	isDefinite := e.Code == wire.CodeNotFound || e.Code == wire.CodeTooLate || e.Code == wire.CodeConflict
	merged := *e
	merged.MaybeApplied = e.MaybeApplied || maybeApplied && !isDefinite
	return &merged
}
