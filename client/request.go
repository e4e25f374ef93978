package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	maxTries      = 4
	firstBackoff  = 100 * time.Millisecond
	maxRetryAfter = 10 * time.Second
	// tryTimeout bounds one request. A node gives up on Redis well before it.
	tryTimeout = 30 * time.Second
	// maxAnswerBytes is above the largest page, even if JSON must escape its every byte.
	maxAnswerBytes = 128 << 20
)

type request struct {
	method, path string
	body         []byte
	// repeatable is set if the request is idempotent, and so can be retried after an unknown outcome.
	repeatable bool
	// changesNothing marks a POST that only reads, such as a dry run.
	changesNothing bool
	// timeout replaces tryTimeout, unless it is zero.
	timeout time.Duration
	// decode reads an answer of 2xx.
	decode func(body []byte) error

	// These are set as it is sent. created means that the answer was 201, and maybeApplied that a
	// try that failed may have taken effect.
	created, maybeApplied bool
}

// call sends r, with retries, and returns its answer as decode reads it.
func call[T any](ctx context.Context, c *Client, r *request, decode func([]byte) (T, error)) (T, error) {
	var answer, none T
	r.decode = func(body []byte) (err error) {
		answer, err = decode(body)
		return err
	}
	for tries := 1; ; tries++ {
		failure := c.try(ctx, r)
		if failure == nil {
			return answer, nil
		}
		r.maybeApplied = r.maybeApplied || failure.MaybeApplied
		if r.maybeApplied && !r.repeatable || !waitToRetry(ctx, tries, failure) {
			return none, withContextError(ctx, failure).afterTries(r.maybeApplied)
		}
	}
}

// waitToRetry waits before another try, and reports whether there should be one.
func waitToRetry(ctx context.Context, tries int, failure *Error) bool {
	if !failure.Retryable || tries == maxTries || failure.RetryAfter > maxRetryAfter {
		return false
	}
	backoff := firstBackoff << (tries - 1)
	wait := failure.RetryAfter + backoff/2 + rand.N(backoff/2)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// withContextError adds the context's error to the last failure, if that is what ended the retries.
func withContextError(ctx context.Context, failure *Error) *Error {
	if ctx.Err() == nil || !failure.Retryable || errors.Is(failure, ctx.Err()) {
		return failure
	}
	ended := *failure
	ended.cause = fmt.Errorf("%w, after: %w", ctx.Err(), failure.cause)
	return &ended
}

func (c *Client) try(ctx context.Context, r *request) *Error {
	if err := ctx.Err(); err != nil {
		return &Error{Retryable: true, cause: err}
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.timeout, tryTimeout))
	defer cancel()
	failure := c.exchange(ctx, r)
	if failure != nil && (r.method == http.MethodGet || r.changesNothing) {
		failure.MaybeApplied = false
	}
	return failure
}

func (c *Client) exchange(ctx context.Context, r *request) *Error {
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return &Error{cause: fmt.Errorf("no request to %s can be made: %w", c.origin, errors.Unwrap(err))}
	}
	if r.body != nil {
		httpRequest.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		httpRequest.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(httpRequest)
	if err != nil {
		return c.networkError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 != 2 {
		return c.answerError(response, body)
	}
	if err != nil {
		return c.networkError(err)
	}
	r.created = response.StatusCode == http.StatusCreated
	if err := r.decode(body); err != nil {
		cause := fmt.Errorf("the answer from %s is not delayd's (%w); check the URL and any proxy", c.origin, err)
		return &Error{StatusCode: response.StatusCode, MaybeApplied: true, cause: cause}
	}
	return nil
}
