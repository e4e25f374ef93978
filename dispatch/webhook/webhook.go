// Package webhook delivers due messages as HTTP POSTs to one URL.
//
// The request's body is the payload, and its headers have the message's other
// fields. It is signed by the Standard Webhooks scheme when a secret is set. A
// 2xx answer accepts the message; 410, 413, 415 and 422 refuse it for good;
// anything else is tried again, no sooner than its Retry-After asks.
package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/message"
)

// The defaults of [Options].
const (
	DefaultTimeout     = 15 * time.Second
	DefaultConcurrency = 64
)

const (
	maxConcurrency = 10_000
	// maxHanging is how many hanging requests may run on top of the default concurrency. Each costs a connection.
	maxHanging = 2048
)

// Options configure a [Destination].
type Options struct {
	// URL is the http or https address to post to. A user and password in it
	// are sent as basic authentication. Errors show only its scheme and host.
	URL string
	// Secret, unless empty, signs each request. It is base64, with or without
	// the prefix "whsec_". Up to eight, with commas between them, each add a
	// signature, so that a receiver can change its secret at any time.
	Secret string
	// Timeout bounds one request, from the dial to the answer. Zero means [DefaultTimeout].
	Timeout time.Duration
	// Concurrency bounds the requests in flight, and is at most 10,000. One topic
	// gets about three quarters of them. Zero means [DefaultConcurrency], not
	// counting up to 2,048 requests that take far longer than the others.
	Concurrency int
}

// Destination posts messages to one URL. It is safe for concurrent use.
type Destination struct {
	url *url.URL
	// endpoint is the URL without what may be secret, which includes the path.
	endpoint string
	// name is random, since two destinations can have the same endpoint.
	name      string
	signers   signers
	timeout   time.Duration
	transport *http.Transport
	slots     *slots
}

// New returns a destination. It connects to nothing until the first Send.
func New(opts Options) (*Destination, error) {
	target, err := url.Parse(opts.URL)
	if err != nil || !postable(target) {
		// The parser's error would show the URL, password and all.
		return nil, errors.New("the webhook URL is not valid; write it like https://example.com:8443/hook, " +
			"and percent-encode any password or space")
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("the webhook timeout %s is negative; leave it out for %s", opts.Timeout, DefaultTimeout)
	}
	if opts.Concurrency < 0 || opts.Concurrency > maxConcurrency {
		return nil, fmt.Errorf("the webhook concurrency %d is out of range; use 1 to %d", opts.Concurrency, maxConcurrency)
	}
	signers, err := newSigners(opts.Secret)
	if err != nil {
		return nil, err
	}
	timeout, concurrency := cmp.Or(opts.Timeout, DefaultTimeout), cmp.Or(opts.Concurrency, DefaultConcurrency)
	hanging := 0 // A concurrency that was asked for is a strict limit.
	if opts.Concurrency == 0 {
		hanging = maxHanging
	}
	return &Destination{
		url:       target,
		endpoint:  target.Scheme + "://" + target.Host,
		name:      rand.Text(),
		signers:   signers,
		timeout:   timeout,
		transport: newTransport(timeout, concurrency),
		slots:     newSlots(concurrency, hanging),
	}, nil
}

// postable refuses URLs that parse, but that no request could use. One is a URL with a space in its
// query, to which receivers answer 400.
func postable(u *url.URL) bool {
	_, portErr := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && portErr == nil &&
		!strings.Contains(u.RawQuery, " ")
}

// DestinationOf returns one name for all topics, since they share the receiver.
func (d *Destination) DestinationOf(string) string { return d.name }

// Capacity is how many more requests of the topic could start now.
func (d *Destination) Capacity(topic string) int { return d.slots.capacity(topic) }

// Send posts a batch of one topic, and reports each index exactly once before
// it returns. Messages with one order key go one after another, and all others
// concurrently. When ctx ends, what has not started is skipped; a request that
// has started runs on, to the timeout.
func (d *Destination) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	var running sync.WaitGroup
	for _, queue := range keyorder.ByKey(batch) {
		// Asking for the slot here, and not in the goroutine, makes the keys start in batch order.
		first := d.slots.request(batch[0].Topic)
		running.Go(func() { d.sendKey(ctx, batch, queue, first, keyorder.New(batch, report)) })
	}
	running.Wait()
}

// sendKey posts one order key's messages in turn. It takes a slot anew for each, so that a key
// with many lets others in.
func (d *Destination) sendKey(
	ctx context.Context, batch []message.Delivery, queue []int, slot *ticket, reporter *keyorder.Reporter,
) {
	for slot.wait(ctx) {
		head := queue[:1:1]
		queue = reporter.Ahead(ctx, queue[1:], func() {
			outcome := d.post(context.WithoutCancel(ctx), &batch[head[0]])
			// Whoever hears the outcome must find the slot free.
			slot.release(outcome.Verdict == message.Accepted)
			reporter.Settle(outcome, head)
		})
		if len(queue) == 0 {
			return
		}
		slot = d.slots.request(batch[0].Topic)
	}
	slot.release(false)
	reporter.Skip(queue)
}

// Close drops the idle connections. Call it once every Send has returned.
func (d *Destination) Close() error {
	d.transport.CloseIdleConnections()
	return nil
}
