package rocketmq

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// The limits on a request of several messages.
const (
	// maxRequestBytes is well under a default broker's 4 MiB, so that no request holds the shared
	// connection for long.
	maxRequestBytes = 1 << 20
	// maxRequestMessages keeps the answer, which lists an id for each, within [protocol.MaxHeaderBytes].
	// A broker also counts a batch in 16 bits, unchecked.
	maxRequestMessages = 1024
)

// worker sends the part of a batch that goes to one queue, one request at a time to keep its order.
type worker struct {
	*attempt
	placement
	to       envelope
	reporter *keyorder.Reporter
	// partial is set if another broker of the topic is healthy: see [message.Outcome.Partial].
	partial bool

	// unsent are the messages that were left, unreported, when the broker proved unavailable. The
	// attempt places them again.
	unsent      []int
	unsentCause message.Outcome
	// retyped is set once the worker has changed its topic type, which it does only once.
	retyped bool
}

// run reports every index, or leaves it in w.unsent.
func (w *worker) run(ctx context.Context, indexes []int) {
	for len(indexes) > 0 && ctx.Err() == nil && len(w.unsent) == 0 {
		if err := w.refusal(indexes[0]); err != nil {
			// It is refused in its turn, so that the messages of its key end in order.
			w.finish(message.Outcome{Verdict: message.Refused, Err: err}, indexes[:1])
			indexes = indexes[1:]
			continue
		}
		endTrial, err := w.route.admit(ctx, w.broker)
		if err != nil {
			w.unsentCause = unavailable(w.route.cluster.qualify(w.Broker), err)
			break
		}
		request, rest := w.cutRequest(indexes)
		if endTrial != nil {
			request, rest = indexes[:1:1], indexes[1:]
		}
		indexes = w.reporter.Ahead(ctx, rest, func() {
			w.send(request, time.Now().Add(w.route.cluster.timeout))
		})
		if endTrial != nil {
			endTrial()
		}
		if topicType, ok := sendableType(w.unsentCause); ok && topicType != w.to.topicType && !w.retyped {
			w.to.topicType, w.retyped = topicType, true
			indexes, w.unsent, w.unsentCause = append(w.unsent, indexes...), nil, message.Outcome{}
		}
	}
	if ctx.Err() == nil {
		w.unsent = append(w.unsent, indexes...)
		return
	}
	w.finish(w.unsentCause, w.unsent)
	w.unsent = nil
	w.reporter.Skip(indexes)
}

// refusal returns an error if RocketMQ can't carry a message. Such a message was imported, or was accepted
// while its topic had another route.
func (w *worker) refusal(index int) error {
	if w.topic.options.Unchecked {
		return nil
	}
	return checkContent(&w.batch[index].Message)
}

// cutRequest takes as many messages as fit one request, and at least one. A request for a FIFO topic holds
// one sharding key, since a broker adds the request's to each of its messages.
func (w *worker) cutRequest(indexes []int) (request, rest []int) {
	total, key := 0, w.to.topicType.shardingKey(&w.batch[indexes[0]])
	for n, i := range indexes {
		size := encodedSize(&w.batch[i])
		total += size
		full := total > maxRequestBytes || n == maxRequestMessages
		if full || !w.to.fitsBatch(&w.batch[i], size) || n > 0 && w.refusal(i) != nil || w.to.topicType.shardingKey(&w.batch[i]) != key {
			n = max(n, 1)
			return indexes[:n:n], indexes[n:]
		}
	}
	return indexes, nil
}

// request makes one request, or two for a message whose properties are near the broker's limit.
func (w *worker) request(indexes []int) message.Outcome {
	outcome := w.route.send(w.broker, w.to.request(w.batch, indexes))
	d := &w.batch[indexes[0]]
	if outcome.Verdict != message.Refused || w.to.fitsBatch(d, encodedSize(d)) {
		return outcome
	}
	// A mirrored message can have filled its properties on its own, before delayd added the due time.
	properties := convert.AppendPropertiesWithoutDue(nil, d)
	outcome = w.route.send(w.broker, w.to.single(d, properties))
	switch outcome.Verdict {
	case message.Accepted:
		w.route.cluster.log.Warn("a message went without DELAYD_DUE_MS, for which its properties leave no room",
			"topic", d.Topic, "delivery_id", d.DeliveryID)
	case message.Refused:
		outcome.Err = fmt.Errorf("its properties take %d bytes, and RocketMQ has 32767 for those and the broker's own: %w", len(properties), outcome.Err)
	default:
	}
	return outcome
}

// send makes a request. A broker takes or refuses it whole, so if one message
// may be the cause, it sends each half in turn, until the deadline.
func (w *worker) send(indexes []int, deadline time.Time) {
	outcome := w.request(indexes)
	if outcome.Verdict == message.Unavailable && !outcome.MaybeSent {
		w.unsent, w.unsentCause = append(w.unsent, indexes...), outcome
		return
	}
	blamesMessage := outcome.Verdict == message.Refused || outcome.Verdict == message.Failed
	if !blamesMessage || len(indexes) == 1 {
		w.finish(outcome, indexes)
		return
	}
	w.route.cluster.log.Debug("splitting a request that the broker turned down",
		"topic", w.queue.Topic, "messages", len(indexes), "error", outcome.Err)
	if outcome.MaybeSent {
		w.noteMaybeSent(outcome, indexes)
	}
	middle := len(indexes) / 2
	for _, half := range [][]int{indexes[:middle:middle], indexes[middle:]} {
		half = w.reporter.Sendable(half)
		switch {
		case len(half) == 0:
		case len(w.unsent) > 0:
			w.unsent = append(w.unsent, half...)
		case time.Now().Before(deadline):
			w.send(half, deadline)
		default:
			// Which of them is at fault is unknown, so none is blamed.
			w.finish(unavailable(outcome.Endpoint, outcome.Err), half)
		}
	}
}

// finish reports an outcome, marked as one broker's failure if the topic has another to use.
func (w *worker) finish(outcome message.Outcome, indexes []int) {
	if outcome.Verdict == message.Unavailable && w.partial {
		outcome.Down, outcome.Partial = false, true
	}
	if len(indexes) > 0 {
		w.reporter.Settle(outcome, indexes)
	}
}
