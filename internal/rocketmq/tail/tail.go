// Package tail follows a RocketMQ topic without consuming it: it joins no group, and saves no offset.
// `delayd tail` and the load test use it.
package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/wait"
)

const (
	pullSize  = 32
	retryWait = time.Second
	emptyWait = 100 * time.Millisecond
	// routeWait is the time between looks for the topic, and for new queues.
	routeWait = 500 * time.Millisecond
)

// Reader reads one topic.
type Reader struct {
	NameServers []string
	Dialer      remoting.Dialer
	Topic       string
	// FromStart begins with the oldest message, and not with the next one.
	FromStart bool
	// Poll is the wait after a queue had nothing new. Zero means 100 ms.
	Poll   time.Duration
	Logger *slog.Logger
	// Listening is called once the start is fixed, so that no message stored afterwards can be missed.
	Listening func(topicExists bool)
}

// Run calls handle for each message, one at a time and in each queue's order, until ctx ends or handle fails.
func (r Reader) Run(ctx context.Context, handle func(*primitive.MessageExt) error) error {
	client, err := mqgroup.New(mqgroup.ToolsGroup, "", r.NameServers, r.Dialer)
	if err != nil {
		return err
	}
	defer client.Close()
	starts, err := r.starts(ctx, client)
	if err != nil {
		return err
	}
	r.Listening(len(starts) > 0)

	var handling sync.Mutex
	followers, ctx := errgroup.WithContext(ctx)
	followed := map[mqgroup.Queue]bool{}
	for going := true; going; going = wait.Sleep(ctx, routeWait) {
		for _, queue := range client.Queues(r.Topic) {
			if followed[*queue] {
				continue
			}
			followed[*queue] = true
			followers.Go(func() error {
				return r.follow(ctx, client, *queue, starts[*queue], func(m *primitive.MessageExt) error {
					handling.Lock()
					defer handling.Unlock()
					return handle(m)
				})
			})
		}
		_ = client.Route(ctx, r.Topic) // The last route stays in use, and pulls report an outage.
	}
	return followers.Wait()
}

// starts returns the offset to begin at in each present queue. A queue that appears later begins at 0.
func (r Reader) starts(ctx context.Context, client *mqgroup.Client) (map[mqgroup.Queue]int64, error) {
	if err := client.Route(ctx, r.Topic); err != nil && !errors.Is(err, remoting.ErrNoTopic) {
		return nil, err
	}
	find, starts := client.EndOffset, map[mqgroup.Queue]int64{}
	if r.FromStart {
		find = client.FirstOffset
	}
	for _, queue := range client.Queues(r.Topic) {
		var err error
		starts[*queue], err = find(ctx, *queue)
		if _, refused := errors.AsType[*mqgroup.RefusedError](err); refused {
			return nil, fmt.Errorf("can't read %s: %w", r.Topic, err)
		}
		if err != nil {
			return nil, fmt.Errorf("can't read %s: %w; check that the broker is up, and that its address can be reached from here", r.Topic, err)
		}
	}
	return starts, nil
}

// follow passes on one queue's messages, through any outage, until ctx ends.
func (r Reader) follow(ctx context.Context, client *mqgroup.Client, queue mqgroup.Queue, offset int64, handle func(*primitive.MessageExt) error) error {
	pull := mqgroup.Pull{Queue: queue, Filter: mqgroup.NewSubscription(r.Topic, "", ""), Offset: offset, Count: pullSize}
	for failing := false; ctx.Err() == nil; {
		pulled, err := client.Pull(ctx, pull)
		if err != nil {
			if !failing && ctx.Err() == nil {
				r.Logger.Warn("can't read a queue; still trying", "broker", queue.BrokerName, "queue", queue.QueueId, "error", err)
			}
			failing = true
			wait.Sleep(ctx, retryWait)
			continue
		}
		for _, record := range pulled.Records {
			m, err := record.Decode(queue)
			if err != nil {
				r.Logger.Warn("can't show a message", "broker", queue.BrokerName, "queue", queue.QueueId, "offset", record.Offset(), "error", err)
			} else if err := handle(m); err != nil {
				return err
			}
		}
		failing = false
		switch {
		case pulled.Moved && pull.Offset > pulled.End:
			pull.Offset = pulled.First // The queue has started over, as after a restart of `delayd dev`.
		case pull.Offset == pulled.Next:
			wait.Sleep(ctx, cmp.Or(r.Poll, emptyWait))
		default:
			pull.Offset = pulled.Next
		}
	}
	return nil
}
