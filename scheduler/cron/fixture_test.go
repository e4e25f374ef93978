package cron_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/scheduler/cron"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// world is a store with a scheduler and a destination, on a fake clock that starts at
// midnight. Work takes no time there. Its own table edits, and those of its nodes tick.
type world struct {
	*require.Assertions
	*cron.Table
	t       *testing.T
	server  *miniredis.Miniredis
	options redisstore.Options
	store   redisstore.View
	start   time.Time

	mu       sync.Mutex
	arrivals []arrival
	refuse   func(message.Delivery) bool
}

type arrival struct {
	message.Delivery
	at time.Time
}

func simulate(t *testing.T, options redisstore.Options, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.Shards = max(options.Shards, 1)
		w := &world{Assertions: require.New(t), t: t, server: redistest.Server(t), options: options, start: time.Now().UTC()}
		w.store = w.connect(&link{})
		w.Table = cron.New(w.store, cron.Options{})
		test(w)
	})
}

func (w *world) connect(l *link) redisstore.View {
	client := redistest.Client(w.t, w.server)
	client.AddHook(l)
	st, err := whole.Open(w.t.Context(), client, w.options)
	w.NoError(err)
	return st
}

// run runs something until the test ends, or until the returned function is called.
func (w *world) run(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		w.NoError(<-done)
	})
	w.t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (w *world) startDelivering() (stop func()) {
	s, err := scheduler.New(w.store, w, scheduler.Options{})
	w.NoError(err)
	return w.run(s.Run)
}

func (w *world) startTicking(l *link) (stop func()) {
	return w.run(cron.New(w.connect(l), cron.Options{}).Run)
}

func (w *world) startNode() (stop func()) {
	stopDelivering, stopTicking := w.startDelivering(), w.startTicking(&link{})
	return func() {
		stopTicking()
		stopDelivering()
	}
}

func (w *world) Capacity(string) int { return math.MaxInt }

func (w *world) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, d := range batch {
		if w.refuse != nil && w.refuse(d) {
			report(message.Outcome{Verdict: message.Refused, Err: errors.New("no thanks")}, i)
			continue
		}
		w.arrivals = append(w.arrivals, arrival{d, time.Now().UTC()})
		report(message.Outcome{Verdict: message.Accepted}, i)
	}
}

func (w *world) arrived() []arrival {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.arrivals)
}

// dueSeconds returns the due times of what has arrived, counted from the start.
func (w *world) dueSeconds() (seconds []float64) {
	for _, a := range w.arrived() {
		seconds = append(seconds, a.DueAt.Sub(w.start).Seconds())
	}
	return seconds
}

func (w *world) at(seconds float64) time.Time {
	return w.start.Add(time.Duration(math.Round(seconds*1000)) * time.Millisecond)
}

// advanceTo moves the fake clock to so many seconds from the start.
func (w *world) advanceTo(seconds float64) {
	<-time.After(time.Until(w.at(seconds)))
	synctest.Wait()
}

func (w *world) put(s message.Schedule) message.ScheduleStatus {
	status, _, err := w.Put(w.t.Context(), s)
	w.NoError(err)
	return status
}

func (w *world) get() message.ScheduleStatus {
	status, err := w.Get(w.t.Context(), "report")
	w.NoError(err)
	return status
}

func report(spec string) message.Schedule {
	return message.Schedule{Name: "report", Cron: spec, Message: message.Message{Topic: "reports", Body: []byte("v1")}}
}

// orderedReport is for tests in which several ticks are overdue at once: only a key keeps those in order.
func orderedReport(spec string) message.Schedule {
	s := report(spec)
	s.Message.OrderKey = "key"
	return s
}

func seconds(first, last int) (all []float64) {
	for s := first; s <= last; s++ {
		all = append(all, float64(s))
	}
	return all
}

// link is a hook that counts a client's round trips, and may hold each up or fail it.
type link struct {
	trips  atomic.Int64
	before func(trip int64, cmds []redis.Cmder) error
}

var errCut = errors.New("connection cut")

func (l *link) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (l *link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if trip := l.trips.Add(1); l.before != nil {
			if err := l.before(trip, cmds); err != nil {
				return err
			}
		}
		return next(ctx, cmds)
	}
}

// makesTick reports whether a round trip carries a tick's id.
func makesTick(cmds []redis.Cmder) bool {
	return slices.ContainsFunc(cmds[0].Args(), func(arg any) bool {
		text, _ := arg.(string)
		return strings.HasPrefix(text, "schedule:")
	})
}
