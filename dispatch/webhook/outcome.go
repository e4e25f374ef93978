package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// outcomeOfError never blames the message. Behind a load balancer, some requests
// hang or are cut while others get through, and that must make no dead letters.
func (d *Destination) outcomeOfError(ctx context.Context, err error, connected bool) message.Outcome {
	_, fromNetwork := errors.AsType[*net.OpError](err)
	switch {
	case !connected:
		err = fmt.Errorf("no connection to %s: %w", d.endpoint, err)
	case ctx.Err() != nil:
		err = fmt.Errorf("no answer from %s within %s", d.endpoint, d.timeout)
	case fromNetwork:
		err = fmt.Errorf("the connection to %s was cut: %w", d.endpoint, err)
	default:
		// The cause may quote the answer, and the answer may quote the request.
		err = fmt.Errorf("the connection to %s ended without a valid HTTP answer", d.endpoint)
	}
	return message.Outcome{
		Verdict: message.Unavailable, MaybeSent: connected, Down: !connected, Unreachable: !connected, Endpoint: d.endpoint, Err: err,
	}
}

// outcomeOfAnswer leaves the answer's body out of the error, since it may quote the payload.
func (d *Destination) outcomeOfAnswer(status int, header http.Header) message.Outcome {
	outcome := message.Outcome{Verdict: message.Failed, Endpoint: d.endpoint}
	if status/100 == 2 {
		outcome.Verdict = message.Accepted
		return outcome
	}
	switch {
	case status == http.StatusGone, status == http.StatusRequestEntityTooLarge,
		status == http.StatusUnsupportedMediaType, status == http.StatusUnprocessableEntity:
		outcome.Verdict = message.Refused
	case status == http.StatusTooManyRequests:
		outcome.Verdict = message.Unavailable
	case status == http.StatusRequestTimeout, status > http.StatusNotImplemented:
		// A gateway answers these when it has lost the receiver, which may have acted:
		// Envoy 408, 503 and 504, nginx 502 and 504, Cloudflare 520 and up.
		outcome.Verdict, outcome.MaybeSent = message.Unavailable, true
	}
	outcome.Overloaded = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	outcome.RetryAfter = retryAfter(header)
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", d.endpoint, status, http.StatusText(status)))
	if status/100 == 3 {
		text += "; redirects are not followed, so set the webhook to the final URL"
	}
	if outcome.RetryAfter > 0 {
		text += fmt.Sprintf(", and asked for a wait of %s", outcome.RetryAfter)
	}
	outcome.Err = errors.New(text)
	return outcome
}

// retryAfter reads Retry-After, which is seconds or a date. A date counts from
// the answer's own if it has one, since the receiver's clock may differ from ours.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, message.MaxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), message.MaxRetryAfter)
}
