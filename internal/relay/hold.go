package relay

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// maxLag is how far behind the relay may seem before due messages are held. Even a relay that keeps up seems
	// about a third of that behind, since its offsets are saved and polled at intervals.
	maxLag = time.Second
	// headStart is the longest that a starting node's scheduler waits for the relay.
	headStart = 2 * time.Second
)

// hold decides whether due messages must wait, because the inbox may have unread changes to them. It is
// on unless each queue's [watcher] has lately found the relay up to date, so a node that was frozen or
// cut off holds without having to notice.
type hold struct {
	// awaitsRoute is set until the inbox's queues are known, or Settings.Hold has passed.
	awaitsRoute atomic.Bool
	mu          sync.Mutex
	queues      map[mqgroup.Queue]queueHold
	// routeErr is that of the last lookup of the inbox.
	routeErr error
}

// queueHold is what a [watcher] reports of its queue. The zero value holds messages back.
type queueHold struct {
	// appliedUpTo is a time such that every change that was stored before it has been applied.
	appliedUpTo time.Time
	// waived is set while the queue can't be read, and messages no longer wait for it.
	waived bool
	// passed is the latest checkpoint that the group's saved offset has passed.
	passed checkpoint

	// The rest is for [Status]. unreadSince is when the oldest unread message was first seen, and err
	// is why the last look at the queue failed.
	unread      int64
	unreadSince time.Time
	err         error
}

func (h *hold) isOn(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.queues {
		if !q.waived && now.Sub(q.appliedUpTo) > maxLag {
			return true
		}
	}
	return h.awaitsRoute.Load()
}

// backlog sums up the watchers' reports.
func (h *hold) backlog(now time.Time) (unread int64, lag time.Duration, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	err = h.routeErr
	for _, q := range h.queues {
		unread, err = unread+q.unread, cmp.Or(err, q.err)
		if q.unread > 0 {
			lag = max(lag, now.Sub(q.unreadSince))
		}
	}
	return unread, lag, err
}

func (h *hold) noteRoute(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.routeErr = err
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

// Holding reports whether the due messages of the relay's topics should wait for it to catch up.
func (r *Relay) Holding() bool { return r.settings.Hold > 0 && r.hold.isOn(time.Now()) }

// Holds reports whether the due messages of this topic should wait for the relay.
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
