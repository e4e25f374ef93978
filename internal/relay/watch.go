package relay

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/wait"
)

const (
	watchEvery = 100 * time.Millisecond
	routeEvery = 250 * time.Millisecond
	// paceEvery is the time over which a relay that is behind is judged to gain or not.
	paceEvery = time.Second
	// maxMarks bounds those of one queue. Beyond it, the latest moves on.
	maxMarks = 64
)

// watch follows the whole group's progress, for the hold, with a watcher for each queue of the inbox.
func (r *Relay) watch(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	began, routed := time.Now(), false
	for going := true; going; going = wait.Sleep(ctx, routeEvery) {
		err := r.brokers.Route(ctx, r.settings.Inbox) // The last route stands, and the member reports an outage.
		for _, queue := range r.brokers.Queues(r.settings.Inbox) {
			if _, known := r.hold.get(*queue); !known {
				r.hold.set(*queue, queueHold{})
				w := &watcher{relay: r, queue: *queue, log: r.log.With("queue", mqgroup.QueueName(queue)), pace: pace{at: time.Now()}}
				watchers.Go(func() { w.run(ctx) })
			}
		}
		found := err == nil || errors.Is(err, remoting.ErrNoTopic)
		if !routed && (found || time.Since(began) > r.settings.Hold) {
			routed = true
			r.hold.setRouted()
			if !found && r.settings.Hold > 0 {
				r.log.Error(waivedText, "error", err)
			}
		}
	}
}

const waivedText = "due messages no longer wait for the inbox, which can't be read; any cancels in it may come too late"

// mark says that a queue's messages from an offset on were stored after a time, by this node's clock.
type mark struct {
	end int64
	at  time.Time
}

// watcher marks where a queue ends, and sees the group's saved offset pass the marks.
type watcher struct {
	relay *Relay
	queue mqgroup.Queue
	log   *slog.Logger

	queueHold
	// marks are those that have not been passed, oldest first.
	marks      []mark
	saved, end int64
	pace       pace
	ahead      lookahead
	// warned is set from the warning of a hold to the relay's catching up.
	warned bool
}

// run returns when ctx ends, or the queue has left the route and is no longer waited for.
func (w *watcher) run(ctx context.Context) {
	r := w.relay
	for going := true; going; going = wait.Sleep(ctx, watchEvery) {
		err := w.look(ctx)
		if ctx.Err() != nil {
			return
		}
		w.heed(err)
		r.hold.set(w.queue, w.queueHold)
		if w.waived && !slices.ContainsFunc(r.brokers.Queues(r.settings.Inbox), func(q *mqgroup.Queue) bool { return *q == w.queue }) {
			r.hold.forget(w.queue)
			return
		}
	}
}

// look moves clearedAt on as far as it can. An error is the broker's.
func (w *watcher) look(ctx context.Context) error {
	now := time.Now()
	if err := w.askOffsets(ctx, now); err != nil {
		return err
	}
	if len(w.marks) == 0 || now.Sub(w.marks[0].at) < slack {
		if now.Sub(w.clearedAt) < slack {
			w.pace, w.ahead, w.warned = pace{at: now, saved: w.saved, end: w.end}, lookahead{}, false
		}
		return nil
	}
	if w.relay.settings.Hold == 0 {
		return nil
	}

	redisErr := w.relay.options.Redis.Ping(ctx)
	if errors.Is(redisErr, redisstore.ErrUnavailable) {
		// Nothing is delivered anyway, and the whole wait is needed once Redis is back.
		w.pace = pace{at: now, saved: w.saved, end: w.end}
		return nil
	}
	w.pace.note(now, w.saved, w.end)
	// While Redis is full, only deliveries can make room for the relay.
	impatient := errors.Is(redisErr, redisstore.ErrFull) || w.pace.isHopeless(w.relay.settings.Hold)
	if !impatient && !w.pace.stalled {
		return nil
	}
	if err := w.ahead.read(ctx, w.relay, w.queue, w.saved, w.end); err != nil {
		return err
	}
	if w.ahead.next >= w.end && (impatient || w.saved >= w.ahead.unmatchedEnd) {
		w.clearedAt = now
	}
	return nil
}

func (w *watcher) askOffsets(ctx context.Context, now time.Time) error {
	end, err := w.relay.brokers.EndOffset(ctx, w.queue)
	if err != nil {
		return err
	}
	if end != w.saved {
		saved, _, err := w.relay.brokers.SavedOffset(ctx, w.queue, false)
		if err != nil {
			return err
		}
		w.saved = saved
	}
	if end < w.end { // The queue has started over.
		w.marks = nil
	}
	w.end, w.marks = end, append(w.marks[:min(len(w.marks), maxMarks-1)], mark{end, now})
	for len(w.marks) > 0 && w.marks[0].end <= w.saved {
		w.passed, w.marks = w.marks[0], w.marks[1:]
	}
	if w.passed.at.After(w.clearedAt) {
		w.clearedAt = w.passed.at
	}
	return nil
}

// heed decides whether messages go on waiting for a queue that can't be read, and logs each change.
func (w *watcher) heed(err error) {
	longest := w.relay.settings.Hold
	// A broker that falls silent with nothing known to be unread must not stop the deliveries to all the others.
	_, refused := errors.AsType[*mqgroup.RefusedError](err)
	quiet := err != nil && !refused && len(w.marks) == 0 && !w.passed.at.IsZero()
	if err != nil {
		w.pace.note(time.Now(), w.saved, w.end)
	}
	waived := err != nil && (quiet || w.pace.isHopeless(longest))
	switch {
	case longest == 0:
	case waived && !w.waived:
		w.log.Error(waivedText, "error", err)
	case waived, w.warned:
	case err != nil:
		w.warned = true
		w.log.Warn("the inbox can't be read, so due messages of the relay's topics wait for any cancels", "error", err, "at_most", longest)
	case len(w.marks) > 0 && time.Since(w.marks[0].at) > slack:
		w.warned = true
		w.log.Warn("the relay is behind, so due messages of its topics wait for any cancels", "unread", w.end-w.saved)
	}
	if w.waived && !waived { // The broker is back, and its backlog gets the whole wait.
		w.pace = pace{at: time.Now(), saved: w.saved, end: w.end}
	}
	w.waived = waived
}

// pace follows a relay that is behind in a queue.
type pace struct {
	at         time.Time
	saved, end int64
	// These are of the last full period.
	stalled, gaining bool
	// wasted sums the periods in which it did not gain.
	wasted time.Duration
}

func (p *pace) note(now time.Time, saved, end int64) {
	period := now.Sub(p.at)
	if period < paceEvery {
		return
	}
	read, stored := saved-p.saved, end-p.end
	p.at, p.saved, p.end = now, saved, end
	if p.stalled, p.gaining = read <= 0, read > 0 && 10*stored < 9*read; !p.gaining {
		p.wasted += min(period, 2*mqgroup.Timeout) // A longer one means that this node was frozen.
	}
}

// isHopeless reports whether waiting for the relay has been in vain for so long.
func (p *pace) isHopeless(longest time.Duration) bool { return !p.gaining && p.wasted >= longest }
