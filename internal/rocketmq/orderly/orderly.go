// Package orderly runs the RocketMQ consumer groups that delayd itself is a member of: a mirror's and
// the relay's. Their handlers get each queue's messages in order, a batch at a time, and are called
// again after a failure for as long as it takes.
package orderly

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

const (
	batchSize = 256
	// retryPause follows a failed start, and a failed call of the handler.
	retryPause = time.Second
)

// Group describes a consumer group, and where to reach it.
type Group struct {
	Name        string
	NameServers []string
	Dialer      remoting.Dialer
	// FromStart begins a new group with the oldest message, and not with the next one.
	FromStart bool
	// OneReader gives every queue to one member, and has the others stand by.
	OneReader bool
}

// NewMember returns a consumer in the group. It connects to nothing until [Run].
func (g Group) NewMember(config consumerdelay.Config) (*consumerdelay.Consumer, error) {
	// ConsumeFromLastOffset won't do: with it, a broker starts a new group at a young queue's first message.
	from := consumer.ConsumeFromTimestamp
	if g.FromStart {
		from = consumer.ConsumeFromFirstOffset
	}
	strategy := consumer.AllocateByAveragely
	if g.OneReader {
		strategy = allToFirst
	}
	config.TLS = g.Dialer.TLS
	return config.New(
		consumer.WithGroupName(g.Name),
		consumer.WithNameServer(g.NameServers),
		consumer.WithCredentials(primitive.Credentials(g.Dialer.Credentials)),
		consumer.WithConsumeFromWhere(from),
		consumer.WithConsumeTimestamp(time.Now().UTC().Format("20060102150405.000")),
		consumer.WithStrategy(strategy),
		consumer.WithConsumerOrder(true),
		consumer.WithConsumeMessageBatchMaxSize(batchSize),
		consumer.WithPullBatchSize(batchSize),
		consumer.WithMaxReconsumeTimes(math.MaxInt32),
		consumer.WithSuspendCurrentQueueTimeMillis(retryPause),
	)
}

func allToFirst(_, member string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
	if member != slices.Min(members) {
		return nil
	}
	return queues
}

// Run starts the member, calls started, and stops it when ctx ends. It waits for a topic that doesn't
// exist yet. Any other failure of the first try is returned, unless waitForRocketMQ is set. Later
// outages are always waited out.
func Run(ctx context.Context, member *consumerdelay.Consumer, waitForRocketMQ bool, log *slog.Logger, started func()) error {
	for warned := false; ; warned = true {
		err := member.Start()
		if err == nil {
			break
		}
		if !waitForRocketMQ && !warned && !errors.Is(err, remoting.ErrNoTopic) {
			return err
		}
		if !warned {
			log.Warn("can't read the topic yet; still trying", "error", err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return member.Shutdown()
		}
	}
	started()
	<-ctx.Done()
	return member.Shutdown()
}
