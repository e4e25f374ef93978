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
	// maxRequestBytes is well under a default broker's 4 MiB, so that no request holds the shared connection for long.
	maxRequestBytes = 1 << 20
	// maxRequestMessages keeps the answer, which lists an id for each, within [protocol.MaxHeaderBytes].
	// A broker also counts a batch in 16 bits, unchecked.
	maxRequestMessages = 1024
)

// lane sends one queue's share of a batch, a request at a time.
type lane struct {
	*attempt
	slot
	reporter *keyorder.Reporter
	// partial says that another broker of the topic is healthy.
	partial bool

	// stranded are the messages, unsent and unreported, that were left when the broker turned a request away.
	stranded   []int
	strandedBy message.Outcome
}

func (l *lane) run(ctx context.Context, indexes []int) {
	for len(indexes) > 0 && ctx.Err() == nil && len(l.stranded) == 0 {
		if err := l.refusals[indexes[0]]; err != nil {
			// It is refused in its turn, so that the messages of its key end in order.
			l.settle(message.Outcome{Verdict: message.Refused, Err: err}, indexes[:1])
			indexes = indexes[1:]
			continue
		}
		endTrial, err := l.route.admit(ctx, l.broker)
		if err != nil {
			l.strandedBy = unavailable(l.route.cluster.qualify(l.Broker), err)
			break
		}
		request, rest := l.cutRequest(indexes)
		if endTrial != nil {
			request, rest = indexes[:1:1], indexes[1:]
		}
		indexes = l.reporter.Ahead(ctx, rest, func() {
			l.send(request, time.Now().Add(l.route.cluster.timeout))
		})
		if endTrial != nil {
			endTrial()
		}
	}
	if ctx.Err() == nil {
		l.stranded = append(l.stranded, indexes...)
		return
	}
	l.settle(l.strandedBy, l.stranded)
	l.stranded = nil
	l.reporter.Skip(indexes)
}

// cutRequest takes as many messages as fit one request, and at least one.
func (l *lane) cutRequest(indexes []int) (request, rest []int) {
	total := 0
	for n, i := range indexes {
		size := encodedSize(&l.batch[i])
		total += size
		if total > maxRequestBytes || n == maxRequestMessages || !fitsBatch(&l.batch[i], size) || l.refusals[i] != nil {
			n = max(n, 1)
			return indexes[:n:n], indexes[n:]
		}
	}
	return indexes, nil
}

// request makes one request, or two for a message whose properties are near the broker's limit.
func (l *lane) request(indexes []int) message.Outcome {
	outcome := l.route.send(l.broker, newRequest(l.queue, l.batch, indexes))
	d := &l.batch[indexes[0]]
	if outcome.Verdict != message.Refused || fitsBatch(d, encodedSize(d)) {
		return outcome
	}
	// A mirrored message can have filled its properties on its own, before delayd added the due time.
	properties := convert.AppendPropertiesWithoutDue(nil, d)
	switch outcome = l.route.send(l.broker, newSingle(l.queue, d, properties)); outcome.Verdict {
	case message.Accepted:
		l.route.cluster.log.Warn("a message went without DELAYD_DUE_MS, for which its properties leave no room",
			"topic", d.Topic, "delivery_id", d.DeliveryID)
	case message.Refused:
		outcome.Err = fmt.Errorf("its properties take %d bytes, and RocketMQ has 32767 for those and the broker's own: %w", len(properties), outcome.Err)
	default:
	}
	return outcome
}

// send makes a request. A broker takes or refuses it whole, so if one message
// may be the cause, it sends each half in turn, until the deadline.
func (l *lane) send(indexes []int, deadline time.Time) {
	outcome := l.request(indexes)
	if outcome.Verdict == message.Unavailable && !outcome.MaybeSent {
		l.stranded, l.strandedBy = append(l.stranded, indexes...), outcome
		return
	}
	blamesMessage := outcome.Verdict == message.Refused || outcome.Verdict == message.Failed
	if !blamesMessage || len(indexes) == 1 {
		l.settle(outcome, indexes)
		return
	}
	l.route.cluster.log.Debug("splitting a request that the broker turned down",
		"topic", l.queue.Topic, "messages", len(indexes), "error", outcome.Err)
	if outcome.MaybeSent {
		l.doubt(outcome, indexes)
	}
	middle := len(indexes) / 2
	for _, half := range [][]int{indexes[:middle:middle], indexes[middle:]} {
		switch half = l.reporter.Sendable(half); {
		case len(half) == 0:
		case len(l.stranded) > 0:
			l.stranded = append(l.stranded, half...)
		case time.Now().Before(deadline):
			l.send(half, deadline)
		default:
			// Which of them is at fault is unknown, so none is blamed.
			l.settle(unavailable(outcome.Endpoint, outcome.Err), half)
		}
	}
}

func (l *lane) settle(outcome message.Outcome, indexes []int) {
	if outcome.Verdict == message.Unavailable && l.partial {
		outcome.Down, outcome.Partial = false, true
	}
	if len(indexes) > 0 {
		l.reporter.Settle(outcome, indexes)
	}
}
