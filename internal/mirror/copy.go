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

// copier is the group's handler. Each queue calls it with one batch at a time.
type copier struct {
	settings    Settings
	destination *rocketmq.Destination

	mu sync.Mutex
	// sent has the messages that were stored although an earlier one of their
	// batch was refused. They are handed over again, and are then passed over.
	sent map[source]bool
}

type source struct {
	queue  primitive.MessageQueue
	offset int64
}

func (c *copier) copy(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	outcomes := make([]message.Outcome, len(messages))
	var batch []message.Delivery
	var places []int // of the batch's messages, among all
	for i, m := range messages {
		if c.takeSent(m) {
			outcomes[i].Verdict = message.Accepted
			continue
		}
		batch, places = append(batch, c.delivery(m)), append(places, i)
	}
	c.destination.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		for _, i := range indexes {
			outcomes[places[i]] = outcome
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
			c.sent[source{*messages[i].Queue, messages[i].QueueOffset}] = true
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
	key := source{*m.Queue, m.QueueOffset}
	defer delete(c.sent, key)
	return c.sent[key]
}

func (c *copier) delivery(m *primitive.MessageExt) message.Delivery {
	d := convert.Copy(m, c.settings.To)
	d.OrderKey, d.DueAt = mqgroup.QueueName(m.Queue), d.DueAt.Add(c.settings.Delay)
	return d
}

// sameQueue takes a queue's name as its key. It chooses the queue with that name, if the other topic has one.
func sameQueue(name string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
	for _, q := range queues {
		if strings.HasPrefix(name, q.BrokerName) && mqgroup.QueueName(q) == name {
			return q
		}
	}
	return selector.Rendezvous()(name, queues)
}
