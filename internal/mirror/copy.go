package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/message"
)

// copier is the consumer's handler. It is called with one batch of a queue at a time, once that is due.
type copier struct {
	settings    Settings
	destination *rocketmq.Destination

	mu sync.Mutex
	// sent has the messages that were copied although an earlier one of their batch failed. The consumer
	// hands them over again, and they must not be copied twice.
	sent map[position]bool
}

type position struct {
	queue  primitive.MessageQueue
	offset int64
}

// copy sends a batch on. Its error tells the consumer how far it got, and whether to give up on the next
// message and move it to the group's dead-letter topic.
func (c *copier) copy(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	outcomes := make([]message.Outcome, len(messages))
	var batch []message.Delivery
	var indexOf []int // in messages, of each of batch
	for i, m := range messages {
		if c.takeSent(m) {
			outcomes[i].Verdict = message.Accepted
			continue
		}
		batch, indexOf = append(batch, c.delivery(m)), append(indexOf, i)
	}
	c.destination.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		for _, i := range indexes {
			outcomes[indexOf[i]] = outcome
		}
	})

	done := slices.IndexFunc(outcomes, func(o message.Outcome) bool { return o.Verdict != message.Accepted })
	if done < 0 {
		return consumer.ConsumeSuccess, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := done; i < len(messages); i++ {
		if outcomes[i].Verdict == message.Accepted {
			c.sent[position{*messages[i].Queue, messages[i].QueueOffset}] = true
		}
	}
	failure := &mqgroup.PartialError{Done: done, Hopeless: outcomes[done].Verdict == message.Refused, Err: outcomes[done].Err}
	if failure.Err == nil {
		failure.Err = errors.New("it was not sent")
	}
	return consumer.SuspendCurrentQueueAMoment, failure
}

func (c *copier) takeSent(m *primitive.MessageExt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := position{*m.Queue, m.QueueOffset}
	defer delete(c.sent, key)
	return c.sent[key]
}

// delivery uses the name of the message's queue as its order key, so that each queue stays in order.
func (c *copier) delivery(m *primitive.MessageExt) message.Delivery {
	d := convert.Copy(m, c.settings.To)
	d.OrderKey, d.DueAt = mqgroup.QueueName(m.Queue), d.DueAt.Add(c.settings.Delay)
	return d
}

// sameQueue is the mirror's selector. It chooses the queue that the key names, or by a hash if the other
// topic has no such queue.
func sameQueue(name string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
	for _, q := range queues {
		if strings.HasPrefix(name, q.BrokerName) && mqgroup.QueueName(q) == name {
			return q
		}
	}
	return selector.Rendezvous()(name, queues)
}
