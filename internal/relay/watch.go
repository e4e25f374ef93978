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
	// progressPeriod is the time over which a relay's gain on its backlog is measured.
	progressPeriod = time.Second
	// maxCheckpoints bounds one queue's checkpoints. Beyond it, a new one replaces the latest.
	maxCheckpoints = 64
)

// watch keeps the [hold] up to date, with a watcher for each queue of the inbox. It runs on every node,
// whichever of them reads the inbox.
func (r *Relay) watch(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	began := time.Now()
	for going := true; going; going = wait.Sleep(ctx, routeEvery) {
		err := r.brokers.Route(ctx, r.settings.Inbox) // On failure the last route stands, and the consumer logs it.
		r.hold.noteRoute(err)
		for _, queue := range r.brokers.Queues(r.settings.Inbox) {
			if _, known := r.hold.get(*queue); !known {
				r.hold.set(*queue, queueHold{})
				w := &watcher{relay: r, queue: *queue, log: r.log.With("queue", mqgroup.QueueName(queue)), progress: progress{at: time.Now()}}
				watchers.Go(func() { w.run(ctx) })
			}
		}
		found := err == nil || errors.Is(err, remoting.ErrNoTopic)
		if !found && time.Since(began) <= r.settings.Hold {
			continue
		}
		wasWaiting := r.hold.awaitsRoute.Swap(false)
		if wasWaiting && !found && r.settings.Hold > 0 {
			r.log.Error(waivedText, "error", err)
		}
	}
}

const waivedText = "due messages no longer wait for the inbox, which can't be read; any cancels or changes in it may come too late"

// checkpoint is a queue's end offset at a time, by this node's clock. Once the group's saved offset has
// reached it, everything that was stored before that time has been applied.
type checkpoint struct {
	end int64
	at  time.Time
}

// watcher measures how far behind the group is in one queue. It takes checkpoints, and sees the saved
// offset pass them.
type watcher struct {
	relay *Relay
	queue mqgroup.Queue
	log   *slog.Logger

	queueHold
	// checkpoints are those that have not been passed, oldest first.
	checkpoints []checkpoint
	saved, end  int64
	progress    progress
	ahead       readAhead
	// warned is set from the log's warning of a hold until the relay has caught up.
	warned bool
}

// run returns when ctx ends, or the queue has left the route and is no longer waited for.
func (w *watcher) run(ctx context.Context) {
	r := w.relay
	for going := true; going; going = wait.Sleep(ctx, watchEvery) {
		err := w.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		w.updateWaiver(err)
		w.unread, w.err = 0, err
		if len(w.checkpoints) > 0 {
			w.unread, w.unreadSince = w.end-w.saved, w.checkpoints[0].at
		}
		r.hold.set(w.queue, w.queueHold)
		if w.waived && !slices.ContainsFunc(r.brokers.Queues(r.settings.Inbox), func(q *mqgroup.Queue) bool { return *q == w.queue }) {
			r.hold.forget(w.queue)
			return
		}
	}
}

// poll moves appliedUpTo on as far as it can: by the saved offset or, if the relay is behind and waiting
// for it won't help, by reading ahead. It returns only the broker's errors.
func (w *watcher) poll(ctx context.Context) error {
	now := time.Now()
	if err := w.readOffsets(ctx, now); err != nil {
		return err
	}
	if len(w.checkpoints) == 0 || now.Sub(w.checkpoints[0].at) < maxLag {
		if now.Sub(w.appliedUpTo) < maxLag {
			w.progress, w.ahead, w.warned = progress{at: now, saved: w.saved, end: w.end}, readAhead{}, false
		}
		return nil
	}
	if w.relay.settings.Hold == 0 {
		return nil
	}

	redisErr := w.relay.options.Redis.Ping(ctx)
	if errors.Is(redisErr, redisstore.ErrUnavailable) {
		// Nothing is delivered without Redis, so the outage must not use up Settings.Hold.
		w.progress = progress{at: now, saved: w.saved, end: w.end}
		return nil
	}
	w.progress.note(now, w.saved, w.end)
	// While Redis is full, only deliveries can make room for the relay.
	waitIsUseless := errors.Is(redisErr, redisstore.ErrFull) || w.progress.hasTimedOut(w.relay.settings.Hold)
	if !waitIsUseless && !w.progress.stalled {
		return nil
	}
	if err := w.ahead.read(ctx, w.relay, w.queue, w.saved, w.end); err != nil {
		return err
	}
	if w.ahead.next >= w.end && (waitIsUseless || w.saved >= w.ahead.unmatchedEnd) {
		w.appliedUpTo = now
	}
	return nil
}

func (w *watcher) readOffsets(ctx context.Context, now time.Time) error {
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
		w.checkpoints = nil
	}
	w.end, w.checkpoints = end, append(w.checkpoints[:min(len(w.checkpoints), maxCheckpoints-1)], checkpoint{end, now})
	for len(w.checkpoints) > 0 && w.checkpoints[0].end <= w.saved {
		w.passed, w.checkpoints = w.checkpoints[0], w.checkpoints[1:]
	}
	if w.passed.at.After(w.appliedUpTo) {
		w.appliedUpTo = w.passed.at
	}
	return nil
}

// updateWaiver decides whether messages go on waiting for an unreadable queue, and logs each change.
func (w *watcher) updateWaiver(err error) {
	longest := w.relay.settings.Hold
	// A broker that falls silent with nothing known to be unread must not stop the deliveries to all the others.
	_, refused := errors.AsType[*mqgroup.RefusedError](err)
	quiet := err != nil && !refused && len(w.checkpoints) == 0 && !w.passed.at.IsZero()
	if err != nil {
		w.progress.note(time.Now(), w.saved, w.end)
	}
	waived := err != nil && (quiet || w.progress.hasTimedOut(longest))
	switch {
	case longest == 0:
	case waived && !w.waived:
		w.log.Error(waivedText, "error", err)
	case waived, w.warned:
	case err != nil:
		w.warned = true
		w.log.Warn("the inbox can't be read, so due messages of the relay's topics wait for any cancels or changes", "error", err, "at_most", longest)
	case len(w.checkpoints) > 0 && time.Since(w.checkpoints[0].at) > maxLag:
		w.warned = true
		w.log.Warn("the relay is behind, so due messages of its topics wait for any cancels or changes", "unread", w.end-w.saved)
	}
	if w.waived && !waived { // The broker is back, and its backlog gets the whole wait.
		w.progress = progress{at: time.Now(), saved: w.saved, end: w.end}
	}
	w.waived = waived
}

// progress follows whether a relay that is behind in a queue gains on its backlog.
type progress struct {
	at         time.Time
	saved, end int64
	// In the last period, a stalled relay read nothing, and a gaining one read more than came in.
	stalled, gaining bool
	// notGaining sums the periods in which it did not gain.
	notGaining time.Duration
}

func (p *progress) note(now time.Time, saved, end int64) {
	period := now.Sub(p.at)
	if period < progressPeriod {
		return
	}
	read, stored := saved-p.saved, end-p.end
	p.at, p.saved, p.end = now, saved, end
	p.stalled, p.gaining = read <= 0, read > 0 && 10*stored < 9*read
	if !p.gaining {
		p.notGaining += min(period, 2*mqgroup.Timeout) // A longer one means that this node was frozen.
	}
}

// hasTimedOut reports whether the relay is not gaining, and has failed to for at least that long in all.
func (p *progress) hasTimedOut(longest time.Duration) bool {
	return !p.gaining && p.notGaining >= longest
}
