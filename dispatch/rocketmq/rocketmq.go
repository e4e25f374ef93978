// Package rocketmq delivers due messages to the queues of RocketMQ clusters.
//
// A [Cluster] holds the connections to one cluster, and knows which of its
// brokers are failing. A [Destination] chooses among the queues of one or more
// clusters:
//
//   - A message with no order key goes to the nearest healthy brokers, seen from
//     its room, and moves on at once if they fail.
//   - A message with one goes to the queue that its key gives. Neither rooms nor
//     failures have a say in that, so every node chooses alike. If that queue's
//     broker is failing the message waits or moves, as [Options.Move] says.
//   - A message that names a queue goes to that one, whatever its key and room. If
//     the broker is failing, it waits or moves in the same way.
//
// Each queue gets its messages in as few requests as their size allows.
package rocketmq

// Send starts an attempt (attempt.go) on the batch's topic, which has a route in each cluster (route.go). A
// plan picks each message's queue (plan.go), and a worker sends to it (worker.go).

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/topology"
)

// DefaultMaxWait is the default of [Options.MaxWait].
const DefaultMaxWait = 10 * time.Minute

// maxTopics bounds the topics whose routes a destination holds. One that is
// dropped is looked up again.
const maxTopics = 10_000

// Options configure a [Destination]. Only Clusters is required. All the nodes
// that deliver a topic need the same options, or they put its keys on different queues.
type Options struct {
	// Clusters must have different names. They stay the caller's to close.
	Clusters []*Cluster
	// Listed tries equally near clusters in their order, and keeps every order key on the first.
	// Otherwise they share the load.
	Listed bool

	// Keyed chooses the queue of a message with an order key, from the key and
	// the queues alone. Nil means [selector.Hash].
	Keyed selector.Func
	// Unkeyed makes the selector of other messages, once for each topic and tier (see Locality). Nil
	// means [selector.RoundRobin].
	Unkeyed func() selector.Func
	// Rooms, if any, are the only rooms whose brokers are used, even in an outage.
	Rooms []string

	// Topology gives brokers their rooms. Its table may name one as
	// cluster/broker. A broker that it can't place is in its cluster's room.
	Topology topology.Topology
	// Locality sorts brokers into tiers by their distance from a message's room. A message with no order
	// key goes to the nearest tier that has a healthy broker.
	Locality topology.Policy

	// Move sends the keys of a failing broker, and the messages that name its queues, to other brokers
	// at once, which gives up their order. Otherwise they first wait for it, for MaxWait.
	Move bool
	// MaxWait is counted from when the broker began to fail. Zero means [DefaultMaxWait]. The
	// other brokers' keys stay where they are for a day, or for MaxWait if that is longer.
	MaxWait time.Duration
	// Memory lets nodes share which brokers each topic has. With none, a node that starts while a broker
	// is down doesn't know of it, and sends most keys to other queues.
	Memory Memory

	// Unchecked makes Send leave out [Destination.Check]. It is for messages that were read from a
	// RocketMQ topic and are republished as they are, since a broker has already stored them.
	Unchecked bool
}

func (o *Options) validate() error {
	if len(o.Clusters) == 0 || slices.Contains(o.Clusters, nil) {
		return errors.New("a RocketMQ destination lacks a cluster; make one with NewCluster")
	}
	for i, cluster := range o.Clusters {
		if slices.ContainsFunc(o.Clusters[:i], func(other *Cluster) bool { return other.name == cluster.name }) {
			return fmt.Errorf("two RocketMQ clusters are named %q; give each a name of its own", cluster.name)
		}
	}
	if o.MaxWait < 0 {
		return fmt.Errorf("the wait of %s for a broker is negative; leave it out for %s", o.MaxWait, DefaultMaxWait)
	}
	return nil
}

// Destination sends messages to RocketMQ. It is safe for concurrent use.
type Destination struct {
	options Options

	mu     sync.Mutex
	topics map[string]*topic
}

// New returns a destination. It connects to nothing until the first Send, so
// it succeeds while RocketMQ is down.
func New(options Options) (*Destination, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.Clusters, options.Rooms = slices.Clone(options.Clusters), slices.Clone(options.Rooms)
	options.MaxWait = cmp.Or(options.MaxWait, DefaultMaxWait)
	if options.Keyed == nil {
		options.Keyed = selector.Hash()
	}
	if options.Unkeyed == nil {
		options.Unkeyed = selector.RoundRobin
	}
	if options.Memory == nil {
		options.Memory = noMemory{}
	}
	return &Destination{options: options, topics: map[string]*topic{}}, nil
}

// Check refuses a valid message that RocketMQ can't carry as it is: a topic with a dot or one of
// the broker's own, a tag with | or a space at either end, a key with a space, an empty body, and a
// property that is empty, holds the byte 0x01 or 0x02, or has a name that RocketMQ acts on.
func (d *Destination) Check(m *message.Message) error {
	return cmp.Or(convert.CheckTopic(m.Topic), checkContent(m))
}

func checkContent(m *message.Message) error {
	err := convert.CheckLabels(m)
	if err == nil && len(m.Body) == 0 { // A RocketMQ 5 broker fails on it for ever, with an error that looks temporary.
		return &message.InvalidError{Field: "body", Detail: "RocketMQ takes no empty body; send at least one byte"}
	}
	return err
}

// Capacity is unlimited: requests share a broker's connection, and don't wait for each other.
func (d *Destination) Capacity(string) int { return math.MaxInt }

// Send tries a batch of one topic, on all its queues at once, and reports each
// index exactly once before it returns. When ctx ends, what has not started is
// skipped; a request that has started runs on, to its cluster's timeout.
//
// A message that [Destination.Check] refuses is reported as refused, and the rest go on.
func (d *Destination) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	if len(batch) == 0 {
		return
	}
	if err := convert.CheckTopic(batch[0].Topic); err != nil && !d.options.Unchecked {
		report(message.Outcome{Verdict: message.Refused, Err: err}, keyorder.All(batch)...)
		return
	}
	a, pinned := &attempt{topic: d.topic(batch[0].Topic), batch: batch, report: report}, pinnedQueues(batch)
	a.topic.refresh(ctx, pinned)
	switch {
	case ctx.Err() != nil:
		keyorder.New(batch, report).Skip(keyorder.All(batch))
	case len(pinned) > 0:
		a.sendPinned(ctx)
	default:
		a.place(ctx, keyorder.All(batch), nil)
	}
}

func (d *Destination) topic(name string) *topic {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.topics[name]; known != nil {
		return known
	}
	for other := range d.topics { // Make room by dropping any.
		if len(d.topics) < maxTopics {
			break
		}
		delete(d.topics, other)
	}
	d.topics[name] = newTopic(name, &d.options)
	return d.topics[name]
}
