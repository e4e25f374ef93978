package guard

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	// MaxAge is the longest that a change to a broker's users, rights or settings goes unnoticed.
	MaxAge = 10 * time.Second
	// retryAfter is how long a refusal or a failure is kept, so that a fix takes effect quickly.
	retryAfter = time.Second
	// askTimeout bounds the getting of one answer. It is short enough for a renewal, which starts
	// halfway through MaxAge, to end before the old answer does.
	askTimeout = MaxAge / 2
	// maxAnswers bounds each cache.
	maxAnswers = 100_000
)

// A cache keeps brokers' answers. One that is in use is renewed in the background halfway through
// [MaxAge], so that callers don't wait. Callers that do have to wait share one question.
type cache[K comparable, V any] struct {
	entries *table[K, *entry[V]]
	tasks   *tasks
}

// An ask puts a question to a broker. It returns the answer, and how long that may be kept.
type ask[V any] func(context.Context) (V, time.Duration, error)

type entry[V any] struct {
	mu sync.Mutex
	// value is the last answer. Its life counts from askedAt, when its question was put.
	value   V
	askedAt time.Time
	life    time.Duration
	// err is the failure of the last question, if it failed, and failedAt its time.
	err      error
	failedAt time.Time
	// asking is closed once the question in progress has ended. It is nil if there is none.
	asking chan struct{}
}

func newCache[K comparable, V any](tasks *tasks) *cache[K, V] {
	return &cache[K, V]{entries: newTable[K, *entry[V]](maxAnswers, nil), tasks: tasks}
}

// get returns an answer that is alive and no older than maxAge, or else waits for a new one.
func (c *cache[K, V]) get(ctx context.Context, key K, maxAge time.Duration, ask ask[V]) (value V, err error) {
	now := time.Now()
	e, err := c.entries.use(key, now, func() *entry[V] { return new(entry[V]) })
	if err != nil {
		return value, err
	}

	e.mu.Lock()
	age := now.Sub(e.askedAt)
	usable := age < min(e.life, maxAge)
	justFailed := e.err != nil && now.Sub(e.failedAt) < retryAfter
	due := age >= MaxAge/2 // Short-lived answers, which are refusals, never get this old.
	if (!usable || due) && e.asking == nil && !justFailed {
		c.renew(e, ask)
	}
	value, err, asking := e.value, e.err, e.asking
	e.mu.Unlock()
	switch {
	case usable:
		return value, nil
	case asking == nil:
		return value, err
	}

	select {
	case <-asking:
	case <-ctx.Done():
		return value, ctx.Err()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.value, e.err
}

// renew starts a question for an entry that is locked. It doesn't end with its first caller's context,
// since others may be waiting.
func (c *cache[K, V]) renew(e *entry[V], ask ask[V]) {
	askedAt, asking := time.Now(), make(chan struct{})
	started := c.tasks.start(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		value, life, err := ask(ctx)

		e.mu.Lock()
		defer e.mu.Unlock()
		if e.err = err; err == nil {
			e.value, e.askedAt, e.life = value, askedAt, life
		} else {
			e.failedAt = time.Now()
		}
		e.asking = nil
		close(asking)
	})
	if started {
		e.asking = asking
	} else {
		e.err = net.ErrClosed
	}
}

// has reports whether the key has an answer that is alive.
func (c *cache[K, V]) has(key K) bool {
	e, found := c.entries.peek(key)
	if !found {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.askedAt) < e.life
}

// last returns the key's last answer, however old, or the zero value.
func (c *cache[K, V]) last(key K) (value V) {
	if e, found := c.entries.peek(key); found {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.value
	}
	return value
}

// recent returns the answers that were got within the time that a table keeps an idle row.
func (c *cache[K, V]) recent() []V {
	var values []V
	for _, e := range c.entries.values() {
		e.mu.Lock()
		if time.Since(e.askedAt) < idleAfter {
			values = append(values, e.value)
		}
		e.mu.Unlock()
	}
	return values
}

// tasks are the goroutines that put questions.
type tasks struct {
	ctx    context.Context // ends at stop
	cancel context.CancelFunc
	// mu keeps a task from starting while stop waits.
	mu      sync.Mutex
	running sync.WaitGroup
}

func newTasks() *tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &tasks{ctx: ctx, cancel: cancel}
}

// start runs the task in the background, and reports false if it is too late for that.
func (t *tasks) start(task func(context.Context)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Go(func() { task(t.ctx) })
	return true
}

func (t *tasks) stop() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.running.Wait()
}
