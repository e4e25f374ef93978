// Package mirror copies a RocketMQ topic to another after a fixed delay. It gives a delay to consumer
// groups that can't use package consumerdelay, such as those in other languages.
package mirror

import (
	"context"
	"log/slog"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/orderly"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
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
	copier := &copier{settings: s, destination: destination, sent: map[position]bool{}}
	m := &Mirror{Consumer: c, log: logger.With("group", s.Group, "from", s.From, "to", s.To)}
	return m, c.Subscribe(s.From, consumer.MessageSelector{}, copier.copy)
}

// Run mirrors until ctx ends. See [orderly.Run] for the failures that it waits out.
func (m *Mirror) Run(ctx context.Context, waitForRocketMQ bool) error {
	return orderly.Run(ctx, m.Consumer, waitForRocketMQ, m.log, func() { m.log.Info("mirroring", "delay", m.Status().Delay) })
}
