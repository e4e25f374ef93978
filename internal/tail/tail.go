// Package tail follows a RocketMQ topic without being a consumer of it.
//
// It uses rocketmq-client-go's pull consumer with no queue assigned, and pulls
// each queue itself. So nothing is balanced or acknowledged, no offset is saved,
// and Shutdown has no queue cache to close, which is where it can panic.
package tail

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	rmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	rmqerrors "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/mqclient"
)

const (
	// group is the one that RocketMQ's own admin tool reads with. Every broker
	// has it, also where groups aren't created on first use.
	group     = "TOOLS_CONSUMER"
	pullSize  = 32
	retryWait = time.Second
	emptyWait = 10 * time.Millisecond
	// routeWait is the time between looks for the topic, and for new queues.
	routeWait = 250 * time.Millisecond
)

// Reader reads one topic.
type Reader struct {
	NameServers []string
	Topic       string
	// FromStart begins with the oldest message, and not with the next one.
	FromStart bool
	Logger    *slog.Logger
	// Listening is called once no message that is stored later can be missed.
	Listening func(topicExists bool)
}

// Run calls handle for each message, one at a time and in each queue's order,
// until ctx ends or handle fails.
//
// No call of the client library can be cancelled, and a pull takes up to 30 s.
// Run doesn't wait for those in flight, so it suits a process that ends with it.
func (r Reader) Run(ctx context.Context, handle func(*primitive.MessageExt) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	messages, failed := make(chan *primitive.MessageExt), make(chan error, 1)
	go func() { failed <- r.read(ctx, messages) }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case m := <-messages:
			if err := handle(m); err != nil {
				return err
			}
		}
	}
}

func (r Reader) read(ctx context.Context, messages chan<- *primitive.MessageExt) error {
	resolver, err := mqclient.Resolver(r.NameServers)
	if err != nil {
		return err
	}
	existed, err := r.awaitTopic(ctx, resolver)
	if err != nil || ctx.Err() != nil {
		return err
	}
	puller, err := r.start(resolver)
	if err != nil {
		return fmt.Errorf("can't read %s: %w", r.Topic, err)
	}
	defer puller.Shutdown() //nolint:errcheck // It has no offsets to save.

	// Only the queues that are there at the start have a past to skip.
	followed := map[primitive.MessageQueue]bool{}
	for first := existed; ; first = false {
		queues, _ := puller.GetTopicRouteInfo(r.Topic) // a cache, which Start has filled
		for _, queue := range queues {
			if followed[*queue] {
				continue
			}
			followed[*queue] = true
			offset, err := r.firstOffset(ctx, puller, *queue, first)
			if err != nil {
				return err
			}
			go r.follow(ctx, puller, *queue, offset, messages)
		}
		if first {
			r.Listening(true)
		}
		if !wait(ctx, routeWait) {
			return nil
		}
	}
}

// awaitTopic returns once the topic exists or ctx ends. A consumer can't do the
// asking: it fails to start without its topic, and can't start twice.
func (r Reader) awaitTopic(ctx context.Context, resolver primitive.NsResolver) (existed bool, err error) {
	routes, err := admin.NewAdmin(admin.WithResolver(resolver))
	if err != nil {
		return false, err
	}
	defer routes.Close()
	switch _, err := routes.FetchPublishMessageQueues(ctx, r.Topic); {
	case err == nil:
		return true, nil
	case !errors.Is(err, rmqerrors.ErrTopicNotExist):
		return false, fmt.Errorf("no RocketMQ name server answers at %s (%w); start one with `delayd dev`, or name one with --rocketmq",
			strings.Join(r.NameServers, ", "), err)
	}
	r.Listening(false)
	for wait(ctx, routeWait) {
		if _, err := routes.FetchPublishMessageQueues(ctx, r.Topic); err == nil {
			break
		}
	}
	return false, nil
}

func (r Reader) start(resolver primitive.NsResolver) (rmq.PullConsumer, error) {
	puller, err := rmq.NewPullConsumer(
		consumer.WithNsResolver(resolver),
		consumer.WithGroupName(group),
		consumer.WithInstance("delayd-tail-"+rand.Text()),
	)
	if err != nil {
		return nil, err
	}
	if err := puller.Assign(r.Topic, nil); err != nil {
		return nil, err
	}
	return puller, puller.Start()
}

func (r Reader) firstOffset(ctx context.Context, puller rmq.PullConsumer, queue primitive.MessageQueue, hasPast bool) (int64, error) {
	if r.FromStart || !hasPast {
		return 0, nil // if that has expired, the broker answers with its oldest
	}
	// The library has no call for a queue's end, but a pull from far beyond it is told where it is.
	result, err := puller.PullFrom(ctx, &queue, math.MaxInt64/2, 1)
	if err != nil {
		return 0, fmt.Errorf("can't read %s from the broker %s (%w); check that it is up, and that its address can be reached from here",
			r.Topic, queue.BrokerName, err)
	}
	return result.MaxOffset, nil
}

// follow passes on one queue's messages, through any outage, until ctx ends.
func (r Reader) follow(ctx context.Context, puller rmq.PullConsumer, queue primitive.MessageQueue, offset int64, messages chan<- *primitive.MessageExt) {
	for failing := false; ctx.Err() == nil; {
		result, err := puller.PullFrom(ctx, &queue, offset, pullSize)
		if err != nil {
			if !failing && ctx.Err() == nil {
				r.Logger.Warn("can't read a queue; still trying", "broker", queue.BrokerName, "queue", queue.QueueId, "error", err)
			}
			failing = true
			wait(ctx, retryWait)
			continue
		}
		for _, m := range result.GetMessageExts() {
			select {
			case messages <- m:
			case <-ctx.Done():
				return
			}
		}
		switch failing = false; {
		case offset > result.MaxOffset && result.Status == primitive.PullOffsetIllegal:
			offset = result.MinOffset // the queue has started over, as after a restart of `delayd dev`
		case offset == result.NextBeginOffset:
			wait(ctx, emptyWait) // a broker need not hold an empty pull
		default:
			offset = result.NextBeginOffset
		}
	}
}

// wait reports whether the time passed before ctx ended.
func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
