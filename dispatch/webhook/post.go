package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

const (
	// maxResponseBytes bounds an answer's headers, and what is read of its body.
	maxResponseBytes = 64 << 10
	// drainTimeout bounds the wait for a body, which is read only so that the
	// connection can be used again.
	drainTimeout = 250 * time.Millisecond
	idleTimeout  = 30 * time.Second
)

// newTransport returns a transport that is used without an [http.Client], so
// nothing follows a redirect or puts the URL in an error. It has no proxy,
// whatever the environment says.
//
// It speaks only HTTP/1.1, where net/http repeats a POST only if none of it was
// written. An Idempotency-Key header would make it repeat one that was, and so
// hide that the receiver may have the message.
func newTransport(timeout time.Duration, concurrency int) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols: &protocols,
		// A dial outlives the request that began it, so it needs its own limits.
		DialContext:            (&net.Dialer{Timeout: timeout}).DialContext,
		TLSHandshakeTimeout:    timeout,
		MaxIdleConnsPerHost:    concurrency,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseBytes,
		DisableCompression:     true,
	}
}

func (d *Destination) post(ctx context.Context, delivery *message.Delivery) message.Outcome {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := d.newRequest(ctx, delivery)
	if _, invalid := errors.AsType[*message.InvalidError](err); invalid {
		return message.Outcome{Verdict: message.Refused, Err: err}
	}
	if err != nil {
		return message.Outcome{Verdict: message.Failed, Endpoint: d.endpoint, Err: err}
	}
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return d.outcomeOfError(ctx, err, connected.Load())
	}
	defer time.AfterFunc(drainTimeout, cancel).Stop()
	// The status is the answer, whatever becomes of the body.
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes)
	_ = response.Body.Close()
	return d.outcomeOfAnswer(response.StatusCode, response.Header)
}

func (d *Destination) newRequest(ctx context.Context, delivery *message.Delivery) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.endpoint+d.url.EscapedPath(), bytes.NewReader(delivery.Body))
	if err != nil {
		return nil, fmt.Errorf("make the webhook request: %w", err)
	}
	request.URL.RawQuery = d.url.RawQuery
	if user := d.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	header := request.Header
	header.Set("User-Agent", "delayd")
	header.Set("Content-Type", contentType(delivery.Body))
	header.Set("Delayd-Due-Ms", strconv.FormatInt(delivery.DueAt.UnixMilli(), 10))
	header.Set("Delayd-Attempt", strconv.Itoa(delivery.Attempt))
	if err := setFields(header, &delivery.Message); err != nil {
		return nil, err
	}
	tracecontext.FromProperties(delivery.Properties).SetHeader(header)
	if err := d.signers.sign(header, delivery); err != nil {
		return nil, err
	}
	return request, nil
}

// contentType labels JSON as such, because web frameworks answer 415 to JSON
// under another label, and that makes a dead letter.
func contentType(body []byte) string {
	if json.Valid(body) {
		return "application/json"
	}
	return "application/octet-stream"
}
