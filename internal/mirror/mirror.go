// Package mirror copies a RocketMQ topic to another after a fixed delay. It gives a delay to consumer
// groups that can't use package consumerdelay, such as those in other languages.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/orderly"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

// Settings say what to mirror.
type Settings struct {
	Group, From, To string
	Delay           time.Duration
	// FromStart begins a new group with the oldest message, and not with the next one.
	FromStart bool
	// Buffer bounds the messages in memory. Zero means consumerdelay's default.
	Buffer int
}

// Mirror is one member of the group that copies the topic.
type Mirror struct {
	*consumerdelay.Consumer
	log *slog.Logger
}

// New returns a mirror that connects to nothing until it runs. It reads through the name servers and the
// dialer, and writes through the cluster, which stays the caller's to close.
func New(s Settings, nameServers []string, dialer remoting.Dialer, cluster *rocketmq.Cluster, logger *slog.Logger) (*Mirror, error) {
	destination, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}, Keyed: sameQueue, Unchecked: true})
	if err != nil {
		return nil, err
	}
	group := orderly.Group{Name: s.Group, NameServers: nameServers, Dialer: dialer, FromStart: s.FromStart}
	c, err := group.NewMember(consumerdelay.Config{Delay: s.Delay, MaxMessages: s.Buffer, Logger: logger})
	if err != nil {
		return nil, err
	}
	copier := &copier{settings: s, destination: destination}
	m := &Mirror{Consumer: c, log: logger.With("group", s.Group, "from", s.From, "to", s.To)}
	return m, c.Subscribe(s.From, consumer.MessageSelector{}, copier.copy)
}

// Run mirrors until ctx ends. See [orderly.Run] for the failures that it waits out.
func (m *Mirror) Run(ctx context.Context, waitForRocketMQ bool) error {
	return orderly.Run(ctx, m.Consumer, waitForRocketMQ, m.log, func() { m.log.Info("mirroring", "delay", m.Status().Delay) })
}

// copier is the consumer's handler. It is called with one batch of a queue at a time, once that is due.
type copier struct {
	settings    Settings
	destination *rocketmq.Destination

	// sent has the [position] of messages that were copied although an earlier one of their batch failed. The consumer
	// hands them over again, and they must not be copied twice.
	sent sync.Map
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
		if _, sent := c.sent.LoadAndDelete(position{*m.Queue, m.QueueOffset}); sent {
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
	for i := done; i < len(messages); i++ {
		if outcomes[i].Verdict == message.Accepted {
			c.sent.Store(position{*messages[i].Queue, messages[i].QueueOffset}, nil)
		}
	}
	err := cmp.Or(outcomes[done].Err, errors.New("it was not sent"))
	return consumer.SuspendCurrentQueueAMoment, &mqgroup.PartialError{Done: done, Permanent: outcomes[done].Verdict == message.Refused, Err: err}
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
