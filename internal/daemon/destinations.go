package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// destinations routes each topic to its destination, and closes them all.
type destinations struct {
	*dispatch.Router
	closers []io.Closer
}

// openDestinations connects to nothing, so a node starts while they are down.
func openDestinations(settings config.Server, logger *slog.Logger) (*destinations, error) {
	d := &destinations{}
	everyTopic := []string{"*"}
	var routes []dispatch.Route
	if settings.Webhook != "" {
		hook, err := webhook.New(webhook.Options{
			URL:         settings.Webhook,
			Secret:      settings.WebhookSecret,
			Timeout:     settings.WebhookTimeout,
			Concurrency: settings.WebhookConcurrency,
		})
		if err != nil {
			return nil, err
		}
		d.closers = append(d.closers, hook)
		topics := settings.WebhookTopics
		if len(topics) == 0 {
			topics = everyTopic
		}
		routes = append(routes, dispatch.Route{Topics: topics, Destination: hook})
	}
	if len(settings.RocketMQ) > 0 {
		cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{
			NameServers: settings.RocketMQ,
			Timeout:     settings.RocketMQTimeout,
			Logger:      logger,
		})
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.closers = append(d.closers, cluster)
		broker, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}})
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		routes = append(routes, dispatch.Route{Topics: everyTopic, Destination: broker})
	}
	var err error
	if d.Router, err = dispatch.NewRouter(routes...); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *destinations) Close() (err error) {
	for _, closer := range d.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// observe returns a sender that also tells delivered, if set, of each message that is accepted.
func observe(sender scheduler.Sender, delivered func(*message.Delivery)) scheduler.Sender {
	if delivered == nil {
		return sender
	}
	return observed{sender, delivered}
}

type observed struct {
	scheduler.Sender
	delivered func(*message.Delivery)
}

func (o observed) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	o.Sender.Send(ctx, batch, func(outcome message.Outcome, indexes ...int) {
		if outcome.Verdict == message.Accepted {
			for _, i := range indexes {
				o.delivered(&batch[i])
			}
		}
		report(outcome, indexes...)
	})
}
