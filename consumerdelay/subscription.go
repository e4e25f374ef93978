package consumerdelay

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

type handler = func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error)

// subscription is one topic, with its filter and handler. The group's retry topic has one too, with no
// handler: each of its messages goes to the handler of the topic that it came from.
type subscription struct {
	mqgroup.Subscription
	handle handler
	// slots bound the topic's running handlers. Only due messages wait for one, and queues take turns.
	slots *semaphore.Weighted
}

// subscribe needs c.mu.
func (c *Consumer) subscribe(topic string, filter consumer.MessageSelector, handle handler) {
	c.subscriptions[topic] = &subscription{
		Subscription: mqgroup.NewSubscription(topic, string(filter.Type), filter.Expression),
		handle:       handle,
		slots:        semaphore.NewWeighted(int64(c.settings.handlers)),
	}
}

func (s *subscription) isRetryTopic() bool { return s.handle == nil }

// passes checks a tag again, because a broker compares only its hash.
func (s *subscription) passes(m *primitive.MessageExt) bool {
	return len(s.Tags) == 0 || slices.Contains(s.Tags, m.GetTags())
}

func (c *Consumer) subscribed() []*subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.subscriptions))
}

func (c *Consumer) filters() (filters []mqgroup.Subscription) {
	for _, s := range c.subscribed() {
		filters = append(filters, s.Subscription)
	}
	return filters
}

func (c *Consumer) handlerOf(topic string) handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.subscriptions[topic]; s != nil {
		return s.handle
	}
	return nil
}
