package relay

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// slack is how far behind the relay may seem before anything is held. One
	// that keeps up seems about a third of that behind, to a node that watches it.
	slack = time.Second
	// headStart is the longest that a starting node's scheduler waits.
	headStart = 2 * time.Second
)

// hold says when due messages wait, because the inbox may have cancels of them that
// nobody has read. It begins by itself unless it is put off, so a node that was
// frozen or cut off holds without having to notice.
type hold struct {
	mu sync.Mutex
	// unrouted is set until the inbox's queues are known, or given up on.
	unrouted bool
	queues   map[mqgroup.Queue]queueHold
}

// queueHold is what a queue's watcher knows. The zero value holds.
type queueHold struct {
	// clearedAt is a time such that every cancel that was stored before it has been applied.
	clearedAt time.Time
	// waived is set while the queue can't be read, and nothing waits for it.
	waived bool
	// passed is the latest mark that the group's offset has passed.
	passed mark
}

func (h *hold) isOn(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.queues {
		if !q.waived && now.Sub(q.clearedAt) > slack {
			return true
		}
	}
	return h.unrouted
}

func (h *hold) get(name mqgroup.Queue) (q queueHold, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	q, known = h.queues[name]
	return q, known
}

func (h *hold) set(name mqgroup.Queue, q queueHold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queues[name] = q
}

func (h *hold) forget(name mqgroup.Queue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.queues, name)
}

func (h *hold) setRouted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unrouted = false
}

// Holding reports whether the due messages of the relay's topics should wait for it to catch up.
func (r *Relay) Holding() bool { return r.settings.Hold > 0 && r.hold.isOn(time.Now()) }

// Holds reports whether the topic's due messages should.
func (r *Relay) Holds(topic string) bool { return r.Holding() && r.scope.Contains(topic) }

// AwaitHeadStart gives a running relay a moment to catch up. A scheduler that
// started sooner would take shards from other nodes, only to hold their messages.
func (r *Relay) AwaitHeadStart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(headStart, r.settings.Hold))
	defer cancel()
	for r.Holding() && ctx.Err() == nil {
		wait.Sleep(ctx, watchEvery/10)
	}
}
