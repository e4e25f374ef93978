package faults

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Receiver is a webhook that records its requests, and can hang.
type Receiver struct {
	mu       sync.Mutex
	arrivals []Arrival
	unread   error
	// recovered is nil unless it hangs, and is closed when that ends.
	recovered chan struct{}
}

// Hang has it read requests and answer none. The function that it returns cuts
// their connections, as the restart of a hung server would, and ends the hang.
func (r *Receiver) Hang() (repair func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recovered = make(chan struct{})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.recovered)
		r.recovered = nil
	}
}

// Unanswered counts the requests that have met a hang since the last [Receiver.Take].
func (r *Receiver) Unanswered() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.arrivals {
		count += oneIf(a.Unanswered)
	}
	return count
}

// Take returns the requests since the last call, and an error if one had a header that can't be decoded.
func (r *Receiver) Take() (arrivals []Arrival, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	arrivals, err = r.arrivals, r.unread
	r.arrivals, r.unread = nil, nil
	return arrivals, err
}

func (r *Receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // Its node was killed halfway.
	}
	recovered := r.record(request.Header, string(body))
	if recovered == nil {
		return
	}
	select {
	case <-recovered:
	case <-request.Context().Done():
	}
	panic(http.ErrAbortHandler)
}

func (r *Receiver) record(header http.Header, body string) (recovered <-chan struct{}) {
	a, err := decodeHeaders(header)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.unread = fmt.Errorf("the headers %v: %w", header, err)
	}
	a.Body, a.StoredAt = body, time.UnixMilli(time.Now().UnixMilli())
	a.Offset, a.Unanswered = int64(len(r.arrivals)), r.recovered != nil
	r.arrivals = append(r.arrivals, a)
	return r.recovered
}

// decodeHeaders follows docs/reference/destinations.md, and shares no code with the sender.
func decodeHeaders(header http.Header) (a Arrival, err error) {
	unescape := func(name string) string {
		value, problem := url.PathUnescape(header.Get(name))
		err = errors.Join(err, problem)
		return value
	}
	a.Topic, a.DeliveryID = header.Get("Delayd-Topic"), header.Get("Webhook-Id")
	a.ID, a.Key, a.Tag = unescape("Delayd-Id"), unescape("Delayd-Order-Key"), unescape("Delayd-Tag")
	a.Keys = strings.Fields(unescape("Delayd-Keys"))
	dueMs, badDue := strconv.ParseInt(header.Get("Delayd-Due-Ms"), 10, 64)
	flag, badFlag := strconv.ParseInt(cmp.Or(header.Get("Delayd-Flag"), "0"), 10, 32)
	properties, badProperties := url.ParseQuery(header.Get("Delayd-Properties"))
	a.Due, a.Flag, a.Properties = time.UnixMilli(dueMs), int32(flag), map[string]string{}
	for name := range properties {
		a.Properties[name] = properties.Get(name)
	}
	return a, errors.Join(err, badDue, badFlag, badProperties)
}
