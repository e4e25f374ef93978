package scheduler

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
)

// maxInboxTopics bounds the inbox of a shard that nobody here polls. Past it, the poller looks for itself.
const maxInboxTopics = 10_000

// inbox is how other goroutines tell a shard's poller of earlier times. The
// poller reads it after each claim, so a claim's older news never overwrites them.
type inbox struct {
	wake chan struct{}
	// blocked is set while the poller has due messages that it may not claim.
	blocked atomic.Bool

	mu     sync.Mutex
	topics map[string]redisstore.Next
	missed bool
}

func newInbox() *inbox {
	return &inbox{wake: make(chan struct{}, 1), topics: map[string]redisstore.Next{}}
}

// hint takes a [redisstore.Hint], which doesn't say whether its message is fresh or held.
func (in *inbox) hint(topic string, at time.Time) {
	in.post(topic, redisstore.Next{Untried: at, Retry: at})
}

func (in *inbox) post(topic string, next redisstore.Next) {
	in.mu.Lock()
	if topic == "" || len(in.topics) >= maxInboxTopics {
		in.missed = true
	} else {
		in.topics[topic] = sooner(in.topics[topic], next)
	}
	in.mu.Unlock()
	in.signal()
}

// drain passes on and forgets what was posted, and reports whether anything may have been missed.
func (in *inbox) drain(learn func(topic string, next redisstore.Next)) (missed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for topic, next := range in.topics {
		learn(topic, next)
	}
	clear(in.topics)
	missed, in.missed = in.missed, false
	return missed
}

func (in *inbox) unblock() {
	if in.blocked.Load() {
		in.signal()
	}
}

func (in *inbox) signal() {
	wait.Wake(in.wake)
}

func sooner(a, b redisstore.Next) redisstore.Next {
	return redisstore.Next{Untried: earlier(a.Untried, b.Untried), Retry: earlier(a.Retry, b.Retry)}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
