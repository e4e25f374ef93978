package main

import (
	"context"
	"fmt"
	"log/slog"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// startConsumer reads the timeouts, each of which has an order's id as its body, and closes those
// orders. It is an ordinary RocketMQ consumer, and knows nothing of delayd.
func startConsumer(s *shop, nameServer, topic string, logger *slog.Logger) (rocketmq.PushConsumer, error) {
	c, err := rocketmq.NewPushConsumer(
		consumer.WithNameServer([]string{nameServer}),
		consumer.WithGroupName(topic),
		// By default a new group may skip what is already there.
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
	)
	if err != nil {
		return nil, fmt.Errorf("the name server %q: %w", nameServer, err)
	}
	handle := func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range messages {
			id := string(m.Body)
			closed, err := s.closeIfUnpaid(ctx, id)
			if err != nil {
				logger.Error("RocketMQ will deliver this again", "order", id, "error", err)
				return consumer.ConsumeRetryLater, err
			}
			logger.Info("an order's time is up", "order", id, "closed", closed)
		}
		return consumer.ConsumeSuccess, nil
	}
	if err := c.Subscribe(topic, consumer.MessageSelector{}, handle); err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		return nil, fmt.Errorf("%w; check that RocketMQ runs at %s, and has the topic %s", err, nameServer, topic)
	}
	return c, nil
}
