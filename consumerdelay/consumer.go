// Package consumerdelay gives a RocketMQ consumer group a fixed delay: its
// handlers get each message that long after the broker stored it. It needs no
// Redis and no delayd server.
//
// A [Consumer] takes the place of rocketmq-client-go's push consumer, with the
// same options and handlers:
//
//	c, err := consumerdelay.New(30*time.Second, consumer.WithGroupName("audit"), consumer.WithNameServer(addrs))
//
// Only the next messages of each queue are in memory, within fixed limits. The
// rest wait on the broker, so the delay must be well below the broker's retention.
// The group's offset never passes a message that its handler has not finished.
//
// A delayed group always has lag. [Consumer.Status] tells what is held on purpose
// from what is overdue, and names the cause.
package consumerdelay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/hold"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

// Consumer is one member of a delayed group. It is a rocketmq.PushConsumer, and is safe for concurrent
// use.
//
// It speaks to the brokers itself, and not through one of rocketmq-client-go's consumers. Those hold
// messages beyond any budget, save offsets without waiting for an answer, and keep their locks when
// they hand a queue over.
type Consumer struct {
	settings settings
	log      *slog.Logger
	buffer   *hold.Buffer[mqgroup.Record]
	// rejoin wakes heartbeatLoop, and rebalance wakes rebalanceLoop.
	rejoin, rebalance chan struct{}
	// state is created, started or shutDown.
	state atomic.Int32
	// startErr is why Start last failed, if it has.
	startErr atomic.Pointer[error]
	// confirmedAt is when a broker last listed this member in its group.
	confirmedAt                  atomic.Pointer[time.Time]
	handled, failed, offsetMoves atomic.Uint64

	// lifecycle is held to start and to shut down, and guards the fields up to mu.
	lifecycle sync.Mutex
	brokers   *mqgroup.Client
	stop      context.CancelFunc
	// loops waits for heartbeatLoop and rebalanceLoop, and queueTasks for each [queue.run].
	loops, queueTasks sync.WaitGroup

	mu            sync.Mutex
	subscriptions map[string]*subscription
	queues        map[mqgroup.Queue]*queue
	group         membership
	// resumed is closed unless the consumer is suspended.
	resumed    chan struct{}
	retentions map[string]time.Duration
}

const (
	created int32 = iota
	started
	shutDown
)

var errShutDown = errors.New("consumerdelay: the consumer has been shut down; make a new one")

// New returns a consumer with the default limits: see [Config] for others. It
// connects to nothing until [Consumer.Start].
func New(delay time.Duration, options ...consumer.Option) (*Consumer, error) {
	return Config{Delay: delay}.New(options...)
}

// Subscribe has handle called with the topic's messages that pass the filter. It
// also works on a started consumer, and replaces an earlier subscription.
//
// The handler's context ends when the consumer shuts down or loses the queue. Any
// error, panic or result other than success is a failure: the messages of that
// call are retried, and in the end go to the group's dead-letter topic.
func (c *Consumer) Subscribe(topic string, filter consumer.MessageSelector,
	handle func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error),
) error {
	switch err := mqgroup.CheckTopic(topic); {
	case err != nil:
		return fmt.Errorf("consumerdelay: %w", err)
	case handle == nil:
		return fmt.Errorf("consumerdelay: the handler of the topic %s is nil", topic)
	case filter.Type != "" && filter.Type != consumer.TAG && filter.Type != consumer.SQL92:
		return fmt.Errorf("consumerdelay: no filter has the type %.20q; use consumer.TAG or consumer.SQL92", filter.Type)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load() == shutDown {
		return errShutDown
	}
	c.subscribe(c.settings.inNamespace(topic), filter, handle)
	wait.Wake(c.rejoin)
	return nil
}

// Unsubscribe gives up the topic's queues. Retries of its messages that reach this member then fail.
func (c *Consumer) Unsubscribe(topic string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.subscriptions, c.settings.inNamespace(topic))
	wait.Wake(c.rejoin)
	return nil
}

// Start joins the group. It fails if a topic has no route, or no broker accepts the member, and can
// then be called again. Once it has succeeded, the consumer waits out any outage. It also waits for a
// group that an operator has yet to create, which its log and its [Status] then name.
func (c *Consumer) Start() error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	switch c.state.Load() {
	case started:
		return nil
	case shutDown:
		return errShutDown
	}
	ctx, stop := context.WithCancel(context.Background())
	if err := c.connect(ctx); err != nil {
		stop()
		c.startErr.Store(&err)
		return fmt.Errorf("consumerdelay: can't start the group %s: %w", c.settings.group, err)
	}
	c.stop = stop
	c.state.Store(started)
	c.loops.Go(func() { c.heartbeatLoop(ctx) })
	c.loops.Go(func() { c.rebalanceLoop(ctx) })
	return nil
}

// Shutdown ends the handlers' contexts, waits up to 10 seconds for them to
// return, saves the offsets and leaves the group. After an error nothing is lost,
// but some messages will be handled again.
func (c *Consumer) Shutdown() error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	before := c.state.Swap(shutDown)
	if before != shutDown {
		defer c.settings.closeTrace()
	}
	if before != started {
		return nil
	}
	queues := c.ownQueues()
	c.stop()
	c.loops.Wait()
	c.queueTasks.Wait()
	c.brokers.Leave(context.Background())
	c.brokers.Close()
	var errs []error
	for _, q := range queues {
		errs = append(errs, q.releaseErr)
	}
	return errors.Join(errs...)
}

// SetDelay changes this member's delay, for every message that has not yet been given to a handler.
func (c *Consumer) SetDelay(delay time.Duration) error {
	if err := checkDelay(delay); err != nil {
		return err
	}
	c.buffer.SetDelay(delay)
	c.warnOfRetention()
	return nil
}

// Suspend stops new calls of the handlers. The member keeps its queues.
func (c *Consumer) Suspend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isClosed(c.resumed) {
		c.resumed = make(chan struct{})
	}
}

// Resume undoes [Consumer.Suspend].
func (c *Consumer) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !isClosed(c.resumed) {
		close(c.resumed)
	}
}

// GetOffsetDiffMap gives each topic's lag in this member's queues, whether held or overdue.
func (c *Consumer) GetOffsetDiffMap() map[string]int64 {
	lags := map[string]int64{}
	for _, q := range c.Status().Queues {
		lags[q.Topic] += q.Held + q.Overdue
	}
	return lags
}

func (c *Consumer) ownQueues() []*queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.queues))
}

// whenResumed returns a channel that is closed while the consumer is not suspended.
func (c *Consumer) whenResumed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.resumed
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
