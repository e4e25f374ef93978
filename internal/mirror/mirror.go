// Package mirror republishes a topic with a fixed delay, for groups that can't use consumerdelay themselves.
package mirror

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/remoting"
)

const (
	batchSize = 256
	// retryPause follows a failed start, and a failed send.
	retryPause = time.Second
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

// New connects to nothing. The cluster, which has those name servers, stays the caller's to close.
func New(s Settings, nameServers []string, dialer remoting.Dialer, cluster *rocketmq.Cluster, logger *slog.Logger) (*Mirror, error) {
	destination, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}, Keyed: sameQueue})
	if err != nil {
		return nil, err
	}
	from := consumer.ConsumeFromTimestamp // From the last offset, a broker starts a new group at a young queue's first message.
	if s.FromStart {
		from = consumer.ConsumeFromFirstOffset
	}
	c, err := consumerdelay.Config{Delay: s.Delay, MaxMessages: s.Buffer, TLS: dialer.TLS, Logger: logger}.New(
		consumer.WithGroupName(s.Group),
		consumer.WithNameServer(nameServers),
		consumer.WithCredentials(primitive.Credentials(dialer.Credentials)),
		consumer.WithConsumeFromWhere(from),
		consumer.WithConsumeTimestamp(time.Now().UTC().Format("20060102150405.000")),
		consumer.WithConsumerOrder(true),
		consumer.WithConsumeMessageBatchMaxSize(batchSize),
		consumer.WithPullBatchSize(batchSize),
		// An outage of the other topic is waited out, however long.
		consumer.WithMaxReconsumeTimes(math.MaxInt32),
		consumer.WithSuspendCurrentQueueTimeMillis(retryPause),
	)
	if err != nil {
		return nil, err
	}
	copier := &copier{settings: s, destination: destination, sent: map[source]bool{}}
	m := &Mirror{Consumer: c, log: logger.With("group", s.Group, "from", s.From, "to", s.To)}
	return m, c.Subscribe(s.From, consumer.MessageSelector{}, copier.copy)
}

// Run mirrors until ctx ends. It waits for a topic that doesn't exist yet, and
// if it is patient, for RocketMQ too. Later outages are always waited out.
func (m *Mirror) Run(ctx context.Context, patient bool) error {
	for warned := false; ; warned = true {
		err := m.Start()
		if err == nil {
			break
		}
		if !patient && !warned && !errors.Is(err, remoting.ErrNoTopic) {
			return err
		}
		if !warned {
			m.log.Warn("the mirror can't start yet; still trying", "error", err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return m.Shutdown()
		}
	}
	m.log.Info("mirroring", "delay", m.Status().Delay)
	<-ctx.Done()
	return m.Shutdown()
}
