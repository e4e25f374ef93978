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
	window = hold.Window[mqgroup.Record]
	item   = hold.Item[mqgroup.Record]
)

const (
	saveEvery = time.Second
	// orderlySaves is how many times in saveEvery an orderly queue saves a changed offset. It saves more
	// often because messages that are repeated after a crash break the order.
	orderlySaves = 10
	// savesPerCheck is how many saves pass between renewals of the lock, and samples of the backlog.
	savesPerCheck = 3
	// logEvery spaces a queue's warnings of one kind.
	logEvery = 10 * time.Second
)

// queue is a RocketMQ queue that is assigned to this member. [queue.run] shows its life: it is taken
// over, pulled into a window of the buffer, dispatched to handlers when due, and released.
type queue struct {
	mqgroup.Queue
	consumer     *Consumer
	subscription *subscription
	log          *slog.Logger
	stop         context.CancelFunc
	// window is nil until the take-over has ended.
	window               atomic.Pointer[window]
	brokerLog, failedLog rate.Sometimes
	handlers             sync.WaitGroup
	// session is the connection over which its lock was taken.
	session mqgroup.Session

	// Only the goroutine of run uses these.
	locked     bool
	saved      int64
	releaseErr error

	mu sync.Mutex
	progress
	// doneUpTo is the offset after the highest that is done. Lower ones may not be.
	doneUpTo int64
	// interrupted are the messages whose handlers failed once the release had begun.
	interrupted []*item
	released    bool
}

func newQueue(c *Consumer, name mqgroup.Queue, s *subscription, stop context.CancelFunc) *queue {
	return &queue{
		Queue: name, consumer: c, subscription: s, stop: stop,
		log:       c.log.With("topic", name.Topic, "broker", name.BrokerName, "queue", name.QueueId),
		brokerLog: rate.Sometimes{Interval: logEvery}, failedLog: rate.Sometimes{Interval: logEvery},
		progress: progress{calls: map[*call]struct{}{}},
	}
}

func (q *queue) name() string { return q.Topic + " " + mqgroup.QueueName(&q.Queue) }

// host is the broker that serves the queue now.
func (q *queue) host() string { return q.consumer.brokers.Host(q.Queue) }

func (q *queue) run(ctx context.Context) {
	c := q.consumer
	// A failure only makes the next owner wait.
	defer c.brokers.Unlock(ctx, q.Queue, c.settings.clientID) //nolint:errcheck // See above.
	if !q.takeOver(ctx) {
		return
	}
	window := c.buffer.Open(q.saved, q.subscription.isRetryTopic())
	q.window.Store(window)
	var pulling, draining sync.WaitGroup
	pulling.Go(func() { q.pull(ctx, window) })
	q.handlers.Go(func() { q.dispatch(ctx, window) })
	draining.Go(func() { // not after maintain, which a silent broker can hold up
		<-ctx.Done()
		q.awaitHandlers()
	})

	q.maintain(ctx, window)
	q.stop()
	pulling.Wait()
	window.Close()
	draining.Wait()
	q.releaseErr = q.release(context.WithoutCancel(ctx), window)
	if q.releaseErr != nil {
		q.log.Warn("a queue was not handed over cleanly, so some messages will be handled again", "error", q.releaseErr)
	}
}

// isOurs is false once another member may have taken the queue. A cut connection is enough for that,
// but only the orderly mode stops for one: in the concurrent mode it just costs repeats.
func (q *queue) isOurs() bool {
	c := q.consumer
	return c.isConfirmed() && (!c.settings.orderly || c.brokers.Session(q.host()) == q.session)
}

// maintain saves the offset and holds the lock, until ctx ends or the queue may be another member's.
func (q *queue) maintain(ctx context.Context, window *window) {
	c := q.consumer
	for round := 0; q.isOurs(); round++ {
		if round%savesPerCheck == 0 {
			q.sample(ctx, window)
			if locked, err := c.brokers.Lock(ctx, q.Queue); err == nil {
				if q.locked && !locked {
					q.log.Warn("another member has taken a queue's lock")
					return
				}
				q.locked = locked
			}
		}
		// An unchanged offset is saved too, for a restarted broker or a slave that has taken over.
		if watermark := window.LowWatermark(); ctx.Err() == nil && (watermark != q.saved || round%savesPerCheck == 0) {
			q.noteSave(q.save(ctx, watermark))
		}
		if !q.awaitNextSave(ctx, window) {
			return
		}
	}
}

// awaitNextSave reports false if ctx ends first. An orderly queue saves its progress meanwhile.
func (q *queue) awaitNextSave(ctx context.Context, window *window) bool {
	if !q.consumer.settings.orderly {
		return wait.Sleep(ctx, saveEvery)
	}
	for until := time.Now().Add(saveEvery); wait.Sleep(ctx, saveEvery/orderlySaves); {
		if !time.Now().Before(until) {
			return true
		}
		if watermark := window.LowWatermark(); watermark != q.saved && q.isOurs() {
			q.noteSave(q.save(ctx, watermark))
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

// finish marks messages as done: handled, filtered out, or taken back by the broker.
func (q *queue) finish(items []*item) {
	if len(items) == 0 {
		return
	}
	q.mu.Lock()
	q.doneUpTo = max(q.doneUpTo, items[len(items)-1].Position+1)
	q.mu.Unlock()
	q.window.Load().Done(items...)
}
