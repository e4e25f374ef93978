package consumerdelay

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/consumerdelay/internal/hold"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

type (
	lane = hold.Lane[mqgroup.Record]
	item = hold.Item[mqgroup.Record]
)

const (
	saveEvery = time.Second
	// orderlySaves is how many times an orderly queue saves a changed offset in that time. Its repeats come out of order.
	orderlySaves = 10
	// savesPerCheck spaces the renewals of the lock, and the samples of the backlog.
	savesPerCheck = 3
	// logEvery spaces a queue's warnings of one kind.
	logEvery = 10 * time.Second
)

// queue is one that this member owns, from its claim to its release.
type queue struct {
	mqgroup.Queue
	consumer     *Consumer
	subscription *subscription
	log          *slog.Logger
	stop         context.CancelFunc
	// lane is nil until the queue has been claimed.
	lane                  atomic.Pointer[lane]
	troubleLog, failedLog rate.Sometimes
	handlers              sync.WaitGroup
	// link is the one over which it was claimed.
	link mqgroup.Link

	// These are for the queue's own goroutine.
	locked     bool
	saved      int64
	releaseErr error

	mu sync.Mutex
	progress
	// doneUpTo is past the furthest message that is done.
	doneUpTo int64
	// interrupted are the messages whose handlers failed once the release had begun.
	interrupted []*item
	released    bool
}

func newQueue(c *Consumer, name mqgroup.Queue, s *subscription, stop context.CancelFunc) *queue {
	return &queue{
		Queue: name, consumer: c, subscription: s, stop: stop,
		log:        c.log.With("topic", name.Topic, "broker", name.BrokerName, "queue", name.QueueId),
		troubleLog: rate.Sometimes{Interval: logEvery}, failedLog: rate.Sometimes{Interval: logEvery},
		progress: progress{calls: map[*call]struct{}{}},
	}
}

func (q *queue) name() string { return q.Topic + " " + mqgroup.QueueName(&q.Queue) }

func (q *queue) run(ctx context.Context) {
	c := q.consumer
	// A failure only makes the next owner wait.
	defer c.brokers.Unlock(ctx, q.Queue, c.settings.clientID) //nolint:errcheck // See above.
	if !q.claim(ctx) {
		return
	}
	lane := c.buffer.Open(q.saved, q.subscription.isRetries())
	q.lane.Store(lane)
	var pulling sync.WaitGroup
	pulling.Go(func() { q.pull(ctx, lane) })
	q.handlers.Go(func() { q.dispatch(ctx, lane) })
	released := make(chan struct{})
	go func() { // apart from keep, which a silent broker holds up
		defer close(released)
		<-ctx.Done()
		q.awaitHandlers()
	}()

	q.keep(ctx, lane)
	q.stop()
	pulling.Wait()
	lane.Close()
	<-released
	if q.releaseErr = q.release(context.WithoutCancel(ctx), lane); q.releaseErr != nil {
		q.log.Warn("a queue was not handed over cleanly, so some messages will be handled again", "error", q.releaseErr)
	}
}

// isOurs is false once another member may have taken the queue. That can happen as
// soon as a connection is cut, which in the concurrent mode only costs repeats.
func (q *queue) isOurs() bool {
	c := q.consumer
	return c.isConfirmed() && (!c.settings.orderly || c.brokers.Link(q.BrokerName) == q.link)
}

// keep saves the offset and holds the lock, until ctx ends or the queue may be another member's.
func (q *queue) keep(ctx context.Context, lane *lane) {
	c := q.consumer
	for round := 0; q.isOurs(); round++ {
		if round%savesPerCheck == 0 {
			q.sample(ctx, lane)
			if locked, err := c.brokers.Lock(ctx, q.Queue); err == nil {
				if q.locked && !locked {
					q.log.Warn("another member has taken a queue's lock")
					return
				}
				q.locked = locked
			}
		}
		// Also when nothing has changed, for a broker that has restarted, or a slave that has taken over.
		if floor := lane.Floor(); ctx.Err() == nil && (floor != q.saved || round%savesPerCheck == 0) {
			q.noteSave(q.save(ctx, floor))
		}
		if !q.awaitNextSave(ctx, lane) {
			return
		}
	}
}

// awaitNextSave reports false if ctx ends first. An orderly queue saves its progress meanwhile.
func (q *queue) awaitNextSave(ctx context.Context, lane *lane) bool {
	if !q.consumer.settings.orderly {
		return wait.Sleep(ctx, saveEvery)
	}
	for until := time.Now().Add(saveEvery); wait.Sleep(ctx, saveEvery/orderlySaves); {
		if !time.Now().Before(until) {
			return true
		}
		if floor := lane.Floor(); floor != q.saved && q.isOurs() {
			q.noteSave(q.save(ctx, floor))
		}
	}
	return false
}

func (q *queue) save(ctx context.Context, offset int64) error {
	if err := q.consumer.brokers.SaveOffset(ctx, q.Queue, offset); err != nil {
		return fmt.Errorf("can't save the offset of %s: %w", q.name(), err)
	}
	q.saved = offset
	return nil
}

// finish gives up messages that need no more handling here.
func (q *queue) finish(items []*item) {
	if len(items) == 0 {
		return
	}
	q.mu.Lock()
	q.doneUpTo = max(q.doneUpTo, items[len(items)-1].Position+1)
	q.mu.Unlock()
	q.lane.Load().Done(items...)
}
