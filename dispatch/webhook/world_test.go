//go:build !race

// Under the race detector, Go's runtime can crash in these simulations, which have thousands of
// timers in one synctest bubble. The scheduler's own tests do run under it.

package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/store"
)

// world is a store, a scheduler with its defaults, and two webhooks, all on a fake clock.
// The topic "elsewhere" goes to a receiver that takes everything, and the rest to one that answers as the test says.
type world struct {
	*require.Assertions
	*store.Store
	t     *testing.T
	start time.Time
	redis *distance

	mu       sync.Mutex
	requests []request
	// lateness has that of each accepted message, by id.
	lateness           map[string]time.Duration
	inFlight, mostSeen int
}

type setup struct {
	shards  int
	webhook webhook.Options
	// redisAway is the time of a round trip to Redis.
	redisAway time.Duration
	answer    func(request) answer
}

type request struct {
	id, topic string
	// at counts from the start of the test.
	at time.Duration
}

type answer struct {
	status     int
	retryAfter string
	takes      time.Duration
}

var (
	accept = answer{status: http.StatusOK, takes: 2 * time.Millisecond}
	hang   = answer{takes: time.Hour}
	// refuseConnection has no status.
	refuseConnection = answer{}
)

func simulate(t *testing.T, s setup, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Assertions: require.New(t), t: t, start: time.Now(), redis: &distance{}, lateness: map[string]time.Duration{}}
		client := redistest.Memory(t)
		client.AddHook(w.redis)
		var err error
		w.Store, err = store.Open(t.Context(), client, store.Options{Shards: s.shards})
		w.NoError(err)
		w.redis.roundTrip = s.redisAway
		router, err := dispatch.NewRouter(
			dispatch.Route{Topics: []string{"elsewhere"}, Destination: w.receiver(webhook.Options{}, func(request) answer { return accept })},
			dispatch.Route{Topics: []string{"*"}, Destination: w.receiver(s.webhook, s.answer)},
		)
		w.NoError(err)
		deliveries, err := scheduler.New(w.Store, router, scheduler.Options{})
		w.NoError(err)
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- deliveries.Run(ctx) }()
		defer func() {
			stop()
			w.NoError(<-done)
		}()
		test(w)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *world) receiver(options webhook.Options, decide func(request) answer) *webhook.Destination {
	options.URL = "http://127.0.0.1"
	destination, err := webhook.New(options)
	w.NoError(err)
	destination.Intercept(roundTripper(func(r *http.Request) (*http.Response, error) {
		got := request{id: r.Header.Get("Delayd-Id"), topic: r.Header.Get("Delayd-Topic"), at: time.Since(w.start)}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, got)
		a := decide(got)
		if a == refuseConnection {
			return nil, errors.New("connection refused")
		}
		httptrace.ContextClientTrace(r.Context()).GotConn(httptrace.GotConnInfo{})
		if err := w.work(r.Context(), a.takes); err != nil {
			return nil, err
		}
		if a.status == http.StatusOK {
			dueMs, _ := strconv.ParseInt(r.Header.Get("Delayd-Due-Ms"), 10, 64)
			w.lateness[got.id] = w.start.Add(got.at).Sub(time.UnixMilli(dueMs))
		}
		return &http.Response{StatusCode: a.status, Header: http.Header{"Retry-After": {a.retryAfter}}, Body: http.NoBody}, nil
	}))
	return destination
}

// work lets go of the lock meanwhile.
func (w *world) work(ctx context.Context, takes time.Duration) error {
	w.inFlight++
	w.mostSeen = max(w.mostSeen, w.inFlight)
	w.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	w.mu.Lock()
	w.inFlight--
	return ctx.Err()
}

// distance is a hook that delays and counts a client's round trips.
type distance struct {
	roundTrip time.Duration
	trips     atomic.Int64
}

// travel takes the way there, and returns the way back.
func (d *distance) travel() (back func()) {
	d.trips.Add(1)
	half := func() { <-time.After(d.roundTrip / 2) }
	half()
	return half
}

func (d *distance) DialHook(next redis.DialHook) redis.DialHook { return next }

func (d *distance) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer d.travel()()
		return next(ctx, cmd)
	}
}

func (d *distance) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer d.travel()()
		return next(ctx, cmds)
	}
}

// series is some messages. Their ids are the name and a number, and so are their topics and keys, if there are several.
type series struct {
	name                string
	count, topics, keys int
	// The first is due at from, counted from the start of the test, and the rest each step later.
	from, step time.Duration
	// topic is the name by default.
	topic string
	body  []byte
}

func (w *world) submit(s series) (ids []string) {
	messages := make([]message.Message, s.count)
	for i := range messages {
		m := &messages[i]
		m.ID, m.Topic, m.Body = fmt.Sprint(s.name, i), s.name, s.body
		m.Due = message.At(w.start.Add(s.from + time.Duration(i)*s.step))
		if s.topics > 0 {
			m.Topic = fmt.Sprint(s.name, i%s.topics)
		} else if s.topic != "" {
			m.Topic = s.topic
		}
		if s.keys > 0 {
			m.OrderKey = fmt.Sprint(s.name, i%s.keys)
		}
		ids = append(ids, m.ID)
	}
	for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
		for _, result := range w.Submit(w.t.Context(), batch...) {
			w.NoError(result.Err)
		}
	}
	return ids
}

// advanceTo moves the fake clock to a time after the start, and lets everything that is due by then happen.
func (w *world) advanceTo(at time.Duration) {
	<-time.After(at - time.Since(w.start))
	synctest.Wait()
}

// arrived checks that each message was accepted, and was no more than within late.
func (w *world) arrived(within time.Duration, ids []string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	missing, latest := 0, time.Duration(0)
	for _, id := range ids {
		late, ok := w.lateness[id]
		if latest = max(latest, late); !ok {
			missing++
		}
	}
	w.Zero(missing, "of %d didn't arrive", len(ids))
	w.LessOrEqual(latest, within)
}

// requestsBetween counts those to the receiver under test.
func (w *world) requestsBetween(from, until time.Duration) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		if r.topic != "elsewhere" && from <= r.at && r.at < until {
			count++
		}
	}
	return count
}

func (w *world) mostInFlight() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mostSeen
}

func (w *world) deadLetters() int {
	stats, err := w.Stats(w.t.Context())
	w.NoError(err)
	return stats.Dead
}
