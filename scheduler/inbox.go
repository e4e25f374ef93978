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
	// blocked is set while the poller has due messages and no room for them, and roomFreed whenever it may have got some.
	blocked, roomFreed atomic.Bool

	mu     sync.Mutex
	topics map[string]redisstore.Next
	news   news
}

// news concerns all of a shard's topics.
type news struct {
	// missed says that hints may have been lost, and recovered that any failing topic may be worth a probe now.
	missed, recovered bool
}

func newInbox() *inbox {
	return &inbox{wake: make(chan struct{}, 1), topics: map[string]redisstore.Next{}}
}

// hint takes a [redisstore.Hint], which doesn't say whether its message is untried or a retry.
func (in *inbox) hint(topic string, at time.Time) {
	in.post(topic, redisstore.Next{Untried: at, Retry: at})
}

func (in *inbox) post(topic string, next redisstore.Next) {
	in.mu.Lock()
	if topic == "" || len(in.topics) >= maxInboxTopics {
		in.news.missed = true
	} else {
		in.topics[topic] = sooner(in.topics[topic], next)
	}
	in.mu.Unlock()
	in.signal()
}

// recovered says that a topic may send again. The empty name stands for any topic.
func (in *inbox) recovered(topic string) {
	if topic != "" {
		in.post(topic, redisstore.Next{})
		return
	}
	in.mu.Lock()
	in.news.recovered = true
	in.mu.Unlock()
	in.signal()
}

// drain passes on and forgets what was posted.
func (in *inbox) drain(learn func(topic string, next redisstore.Next)) (latest news) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for topic, next := range in.topics {
		learn(topic, next)
	}
	clear(in.topics)
	latest, in.news = in.news, news{}
	return latest
}

// wakeForRoom says whether room that comes free should wake the poller, and reports whether some already has.
func (in *inbox) wakeForRoom(blocked bool) bool {
	in.blocked.Store(blocked)
	return blocked && in.roomFreed.Load()
}

func (in *inbox) unblock() {
	in.roomFreed.Store(true)
	if in.blocked.Load() {
		in.signal()
	}
}

func (in *inbox) signal() {
	wait.Wake(in.wake)
}

func sooner(a, b redisstore.Next) redisstore.Next {
	return redisstore.Next{Untried: earlier(a.Untried, b.Untried), Retry: earlier(a.Retry, b.Retry), UnfitBytes: a.UnfitBytes}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
