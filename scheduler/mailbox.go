package scheduler

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
)

// maxMailboxTopics bounds a mailbox that nobody drains, as when another node has the shard.
// Past it, hints are dropped and the poller reads the shard's index instead.
const maxMailboxTopics = 10_000

// mailbox is how other goroutines tell a shard's poller that a topic is due sooner than it
// thinks. The poller drains it after each claim, so a claim's stale times can't hide that.
type mailbox struct {
	wake chan struct{}
	// blocked is set while the poller has due messages and no room to claim them.
	// roomFreed is set whenever memory, capacity or a backlog slot may have been freed.
	blocked, roomFreed atomic.Bool

	mu      sync.Mutex
	topics  map[string]redisstore.Next
	notices notices
}

// notices are the flags that concern all of a shard's topics.
type notices struct {
	// missed says that hints may have been lost.
	missed bool
	// recovered says that every failing topic is worth a probe now.
	recovered bool
}

func newMailbox() *mailbox {
	return &mailbox{wake: make(chan struct{}, 1), topics: map[string]redisstore.Next{}}
}

// hint takes a [redisstore.Hint], which doesn't say whether its message is untried or a retry.
func (in *mailbox) hint(topic string, at time.Time) {
	in.post(topic, redisstore.Next{Untried: at, Retry: at})
}

// post notes a topic's next due times. The empty topic says that hints were lost.
func (in *mailbox) post(topic string, next redisstore.Next) {
	in.mu.Lock()
	if topic == "" || len(in.topics) >= maxMailboxTopics {
		in.notices.missed = true
	} else {
		in.topics[topic] = sooner(in.topics[topic], next)
	}
	in.mu.Unlock()
	wait.Wake(in.wake)
}

// recovered says that a topic may send again. The empty name stands for any topic.
func (in *mailbox) recovered(topic string) {
	if topic != "" {
		in.post(topic, redisstore.Next{})
		return
	}
	in.mu.Lock()
	in.notices.recovered = true
	in.mu.Unlock()
	wait.Wake(in.wake)
}

// drain passes on and forgets what was posted.
func (in *mailbox) drain(learn func(topic string, next redisstore.Next)) (latest notices) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for topic, next := range in.topics {
		learn(topic, next)
	}
	clear(in.topics)
	latest, in.notices = in.notices, notices{}
	return latest
}

// wakeForRoom sets whether freed room wakes the poller, and reports whether some is free already.
func (in *mailbox) wakeForRoom(blocked bool) bool {
	in.blocked.Store(blocked)
	return blocked && in.roomFreed.Load()
}

func (in *mailbox) unblock() {
	in.roomFreed.Store(true)
	if in.blocked.Load() {
		wait.Wake(in.wake)
	}
}

func sooner(a, b redisstore.Next) redisstore.Next {
	return redisstore.Next{Untried: earlier(a.Untried, b.Untried), Retry: earlier(a.Retry, b.Retry), UnfitBytes: a.UnfitBytes}
}

// earlier returns the earlier of two times, where the zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
