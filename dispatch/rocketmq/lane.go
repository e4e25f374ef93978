package rocketmq

import (
	"context"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/message"
)

// maxRequestBytes bounds a request of several messages. It is well under a
// default broker's 4 MiB, so that none holds the shared connection for long.
const maxRequestBytes = 1 << 20

// assign gives each queue the indexes of its messages, in batch order. Those
// with no order key stay together until they fill a request, and only then
// move to the next queue, because a request costs far more than a message.
func assign(batch []message.Delivery, route route) map[*primitive.MessageQueue][]int {
	assigned := make(map[*primitive.MessageQueue][]int)
	var (
		current   *primitive.MessageQueue
		roomBytes int
	)
	for i := range batch {
		d := &batch[i]
		if d.OrderKey != "" {
			queue := selector.Hash()(d.OrderKey, route.queues)
			assigned[queue] = append(assigned[queue], i)
			continue
		}
		size := encodedSize(d)
		if size > roomBytes {
			current, roomBytes = route.next("", route.queues), maxRequestBytes
		}
		roomBytes -= size
		assigned[current] = append(assigned[current], i)
	}
	return assigned
}

// lane sends one queue's share of a batch, a request at a time.
type lane struct {
	*Destination
	queue    *primitive.MessageQueue
	batch    []message.Delivery
	reporter *keyorder.Reporter
}

func (l *lane) run(ctx context.Context, indexes []int) {
	client := l.clients.forQueue(ctx, l.queue)
	for len(indexes) > 0 && ctx.Err() == nil {
		request, rest := l.cutRequest(indexes)
		indexes = l.reporter.Ahead(ctx, rest, func() {
			l.send(client, request, time.Now().Add(l.timeout))
		})
	}
	l.reporter.Skip(indexes)
}

// cutRequest takes as many messages as fit one request, and at least one.
func (l *lane) cutRequest(indexes []int) (request, rest []int) {
	size := 0
	for n, i := range indexes {
		size += encodedSize(&l.batch[i])
		if size > maxRequestBytes && n > 0 {
			return indexes[:n:n], indexes[n:]
		}
	}
	return indexes, nil
}

// send makes a request. A broker takes or refuses it whole, so if one message
// may be the cause, it sends each half in turn, until the deadline.
func (l *lane) send(client *client, indexes []int, deadline time.Time) {
	result, err := client.send(newRequest(l.queue, l.batch, indexes))
	outcome := judge(l.queue.BrokerName, result, err)
	blamesMessage := outcome.Verdict == message.Refused || outcome.Verdict == message.Failed
	if !blamesMessage || len(indexes) == 1 {
		l.reporter.Settle(outcome, indexes)
		return
	}
	l.logger.Debug("splitting a request that the broker turned down",
		"topic", l.queue.Topic, "messages", len(indexes), "error", outcome.Err)
	middle := len(indexes) / 2
	for _, half := range [][]int{indexes[:middle:middle], indexes[middle:]} {
		switch half = l.reporter.Sendable(half); {
		case len(half) == 0:
		case time.Now().Before(deadline):
			l.send(client, half, deadline)
		default:
			// Which of them is at fault is unknown, so none is blamed.
			l.reporter.Settle(unavailable(outcome.Endpoint, outcome.Err), half)
		}
	}
}
