package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const topic = "orders"

// world is a store, a destination and the nodes between them, all on a fake
// clock. There, work takes no time, so "on time" means to the millisecond.
type world struct {
	*require.Assertions
	redisstore.View
	*destination
	t      *testing.T
	server *miniredis.Miniredis
	start  time.Time
}

func simulate(t *testing.T, shards int, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Assertions: require.New(t), t: t, server: redistest.Server(t), start: time.Now(), destination: &destination{}}
		var err error
		w.View, err = whole.Open(t.Context(), redistest.Client(t, w.server), redisstore.Options{Shards: shards})
		w.NoError(err)
		test(w)
	})
}

// node is a scheduler with a connection to Redis of its own.
type node struct {
	cancel context.CancelFunc
	// wait returns Run's error.
	wait  func() error
	link  *link
	store redisstore.View
}

func (w *world) startNode(options scheduler.Options) *node {
	return w.startNodeOn(&link{}, options)
}

// startSkewedNode starts a node that sees Redis's clock ahead of its own by skew.
func (w *world) startSkewedNode(skew time.Duration) *node {
	return w.startNodeOn(&link{before: func([]redis.Cmder) error {
		w.server.SetTime(time.Now().Add(skew))
		return nil
	}}, scheduler.Options{})
}

func (w *world) startNodeOn(l *link, options scheduler.Options) *node {
	n := &node{link: l}
	client := redistest.Client(w.t, w.server)
	client.AddHook(n.link)
	st, err := whole.Open(w.t.Context(), client, redisstore.Options{})
	w.NoError(err)
	n.store = st
	s, err := scheduler.New(st, w.destination, options)
	w.NoError(err)

	var ctx context.Context
	ctx, n.cancel = context.WithCancel(w.t.Context())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	n.wait = sync.OnceValue(func() error { return <-done })
	w.t.Cleanup(func() { _ = n.wait() }) // A test that cares has checked it.
	synctest.Wait()
	return n
}

func (n *node) stop() error {
	n.cancel()
	return n.wait()
}

// kill stops the node without another word to Redis.
func (n *node) kill() {
	n.link.cut.Store(true)
	n.cancel()
}

// link is a hook that can cut a node off from Redis, and counts its commands.
type link struct {
	cut      atomic.Bool
	commands atomic.Int64
	// before, if set, sees each round trip first, and may hold it up or fail it.
	before func([]redis.Cmder) error
	// loseReply, if it is set and returns true, fails a command after it has run.
	loseReply atomic.Pointer[func(redis.Cmder) bool]
}

var errCut = errors.New("connection cut")

func (l *link) admit(cmds ...redis.Cmder) error {
	if cmds[0].Name() != "hello" { // It is chance when two calls overlap, and so open another connection.
		l.commands.Add(int64(len(cmds)))
	}
	if l.cut.Load() {
		return errCut
	}
	if l.before != nil {
		return l.before(cmds)
	}
	return nil
}

func (l *link) DialHook(next redis.DialHook) redis.DialHook { return next }

func (l *link) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := l.admit(cmd); err != nil {
			return err
		}
		err := next(ctx, cmd)
		if lose := l.loseReply.Load(); err == nil && lose != nil && (*lose)(cmd) {
			return errCut
		}
		return err
	}
}

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := l.admit(cmds...); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}

// advance moves the fake clock, and lets everything that is due by then happen.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func after(id string, delay time.Duration) message.Message {
	return message.Message{ID: id, Topic: topic, Body: []byte(id), Due: message.After(delay)}
}

// series returns messages that are due after one delay, with ids that count down.
func series(prefix string, count int, delay time.Duration, orderKey string) []message.Message {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = after(fmt.Sprintf("%s%05d", prefix, count-i), delay)
		messages[i].OrderKey = orderKey
	}
	return messages
}

func idsOf(messages []message.Message) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.ID)
	}
	return ids
}

func (w *world) submit(messages ...message.Message) {
	for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
		for _, result := range w.Submit(w.t.Context(), batch...) {
			w.NoError(result.Err)
		}
	}
}

func (w *world) get(id string) message.Status {
	status, err := w.Get(w.t.Context(), message.ByID(id))
	w.NoError(err)
	return status
}

func (w *world) cancel(id string) error {
	_, err := w.Cancel(w.t.Context(), message.ByID(id), message.CancelOptions{})
	return err
}

func (w *world) counts() message.Counts {
	stats, err := w.Stats(w.t.Context())
	w.NoError(err)
	return stats.Counts
}

// onTime checks that each message was accepted once, at its due time.
func (w *world) onTime(ids ...string) {
	byID := map[string][]attempt{}
	for _, a := range w.accepted() {
		byID[a.ID] = append(byID[a.ID], a)
	}
	for _, id := range ids {
		w.Len(byID[id], 1, id)
		w.Zero(byID[id][0].at.Sub(byID[id][0].DueAt), id)
	}
}

// destination keeps the rules of [scheduler.Sender], and records each attempt.
type destination struct {
	// answer decides an attempt, and may take its time. If it is nil, all are accepted.
	answer func(message.Delivery) message.Outcome
	// slots, unless nil, bounds the attempts under way.
	slots chan struct{}

	mu       sync.Mutex
	attempts []attempt
}

type attempt struct {
	message.Delivery
	at      time.Time
	verdict message.Verdict
}

func accepted() message.Outcome { return message.Outcome{Verdict: message.Accepted} }

func failure(verdict message.Verdict) message.Outcome {
	return message.Outcome{Verdict: verdict, Err: errors.New("the destination said no")}
}

func (d *destination) Capacity(string) int {
	if d.slots == nil {
		return math.MaxInt
	}
	return cap(d.slots) - len(d.slots)
}

func (d *destination) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	runs := map[string][]int{}
	for i, m := range batch {
		key := m.OrderKey
		if key == "" {
			key = "\x00" + m.ID
		}
		runs[key] = append(runs[key], i)
	}
	var group sync.WaitGroup
	for _, run := range runs {
		group.Go(func() {
			for len(run) > 0 && d.begin(ctx) {
				outcome := d.try(batch[run[0]])
				report(outcome, run[0])
				if run = run[1:]; outcome.Verdict != message.Accepted && outcome.Verdict != message.Refused {
					break
				}
			}
			report(message.Outcome{Verdict: message.Skipped}, run...)
		})
	}
	group.Wait()
}

func (d *destination) begin(ctx context.Context) bool {
	if ctx.Err() != nil || d.slots == nil {
		return ctx.Err() == nil
	}
	select {
	case d.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (d *destination) try(m message.Delivery) message.Outcome {
	d.mu.Lock()
	place := len(d.attempts)
	d.attempts = append(d.attempts, attempt{Delivery: m, at: time.Now()})
	d.mu.Unlock()

	outcome := accepted()
	if d.answer != nil {
		outcome = d.answer(m)
	}
	if d.slots != nil {
		<-d.slots
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempts[place].verdict = outcome.Verdict
	return outcome
}

func (d *destination) tried() []attempt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.attempts)
}

func (d *destination) accepted() []attempt {
	return slices.DeleteFunc(d.tried(), func(a attempt) bool { return a.verdict != message.Accepted })
}

func (d *destination) acceptedIDs() (ids []string) {
	for _, a := range d.accepted() {
		ids = append(ids, a.ID)
	}
	return ids
}
