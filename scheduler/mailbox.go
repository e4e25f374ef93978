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
// thinks, or that there is room to claim again. The poller drains it before each step, so the
// stale times that a claim returns can't hide that.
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
func (m *mailbox) hint(topic string, at time.Time) {
	m.post(topic, redisstore.Next{Untried: at, Retry: at})
}

// post notes a topic's next due times. The empty topic says that hints were lost.
func (m *mailbox) post(topic string, next redisstore.Next) {
	m.mu.Lock()
	if topic == "" || len(m.topics) >= maxMailboxTopics {
		m.notices.missed = true
	} else {
		m.topics[topic] = sooner(m.topics[topic], next)
	}
	m.mu.Unlock()
	wait.Wake(m.wake)
}

// recovered says that a topic may send again. The empty name stands for any topic.
func (m *mailbox) recovered(topic string) {
	if topic != "" {
		m.post(topic, redisstore.Next{})
		return
	}
	m.mu.Lock()
	m.notices.recovered = true
	m.mu.Unlock()
	wait.Wake(m.wake)
}

// drain passes on and forgets what was posted.
func (m *mailbox) drain(learn func(topic string, next redisstore.Next)) (latest notices) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for topic, next := range m.topics {
		learn(topic, next)
	}
	clear(m.topics)
	latest, m.notices = m.notices, notices{}
	return latest
}

// setBlocked sets whether freed room wakes the poller, and reports whether some is free already.
func (m *mailbox) setBlocked(blocked bool) bool {
	m.blocked.Store(blocked)
	return blocked && m.roomFreed.Load()
}

// noteRoomFreed wakes the poller if it is blocked.
func (m *mailbox) noteRoomFreed() {
	m.roomFreed.Store(true)
	if m.blocked.Load() {
		wait.Wake(m.wake)
	}
}

// sooner merges b into a. Only a claim learns UnfitBytes, so b, which is a hint, has none.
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
