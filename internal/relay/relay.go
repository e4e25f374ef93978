// Package relay takes messages from producers that speak only RocketMQ. They send to an inbox topic,
// with properties that say where and when to deliver, or what to change. The nodes are one consumer
// group, whose offset passes a message only once the store has it, or it is kept as a reject. One node
// at a time reads all the queues, so that requests take effect in the order in which they were stored.
//
// A batch is parsed (request.go), merged with the other queues' (merge.go) and applied in steps
// (apply.go) of submits (submit.go) and changes (change.go). A change is a cancel, a replace or a
// reschedule. Meanwhile every node watches the group's lag (watch.go), and holds due messages back
// while changes to them may be unread (hold.go).
package relay

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/orderly"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The defaults of [Settings].
const (
	DefaultRemember = time.Hour
	DefaultHold     = 30 * time.Second
)

// Settings must be the same on every node.
type Settings struct {
	Inbox, Rejects, Group string
	// Topics are patterns of the topics that the inbox's messages may name.
	Topics []string
	// Remember is how long a cancel of an unknown id waits for its message.
	Remember time.Duration
	// Hold is the longest that due messages wait for a relay that doesn't gain on its backlog.
	Hold time.Duration
}

// Redis tells the relay whether the store can be written to, the time by its clock, and how far the
// inbox has been read before. A [redisstore.Store] is one.
type Redis interface {
	Ping(ctx context.Context) error
	Now() time.Time
	MarkRead(ctx context.Context, source string, upTo redisstore.Stamp) (before redisstore.Stamp, err error)
}

// Options are the relay's dependencies.
type Options struct {
	Intake *intake.Intake
	Redis  Redis
	Logger *slog.Logger

	// Cluster has the inbox and the rejects topic, and stays the caller's to close. Rejects are sent
	// through it. The inbox is read through its NameServers, with Dialer.
	Cluster     *rocketmq.Cluster
	ClusterName string
	NameServers []string
	Dialer      remoting.Dialer
}

// Relay is one node's member of the inbox's consumer group.
type Relay struct {
	settings Settings
	options  Options
	scope    topicset.Set
	intake   *intake.Scoped
	log      *slog.Logger
	member   *consumerdelay.Consumer
	rejects  *rocketmq.Destination
	counts   map[Outcome]*atomic.Uint64
	// lastReject is nil until there is one.
	lastReject atomic.Pointer[Reject]

	// brokers reads the inbox's offsets and messages without being a member of the group.
	brokers *mqgroup.Client
	merger  *merger
	hold    *hold
	// unfinished maps a mqgroup.Queue to the []*request of its last batch that the consumer will retry.
	unfinished sync.Map
}

// New returns a relay that connects to nothing until it runs.
func New(s Settings, o Options) (*Relay, error) {
	rejects, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{o.Cluster}, Unchecked: true})
	if err != nil {
		return nil, err
	}
	group := orderly.Group{Name: s.Group, NameServers: o.NameServers, Dialer: o.Dialer, FromStart: true, OneReader: true}
	member, err := group.NewMember(consumerdelay.Config{Logger: o.Logger})
	if err != nil {
		return nil, err
	}
	brokers, err := mqgroup.New(s.Group, "", o.NameServers, o.Dialer)
	if err != nil {
		return nil, err
	}
	scope := topicset.Of(s.Topics...).Without(s.Inbox, s.Rejects) // whatever the patterns say
	r := &Relay{
		settings: s, options: o, scope: scope, intake: o.Intake.Within(scope),
		log: o.Logger.With("inbox", s.Inbox), member: member, rejects: rejects,
		counts: map[Outcome]*atomic.Uint64{}, brokers: brokers, hold: &hold{queues: map[mqgroup.Queue]queueHold{}},
	}
	r.hold.awaitsRoute.Store(true)
	r.merger = newMerger(s.Inbox, brokers, r.apply)
	for _, outcome := range Outcomes() {
		r.counts[outcome] = new(atomic.Uint64)
	}
	return r, member.Subscribe(s.Inbox, consumer.MessageSelector{}, r.handle)
}

// Run relays until ctx ends. It waits for RocketMQ, and for an inbox that doesn't exist yet.
func (r *Relay) Run(ctx context.Context) error {
	defer r.brokers.Close()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { r.watch(ctx) })
	return orderly.Run(ctx, r.member, true, r.log, func() {
		r.log.Info("relaying", "group", r.settings.Group, "topics", r.settings.Topics, "rejects", r.settings.Rejects)
	})
}

// Member returns the inbox's consumer, for its status and metrics.
func (r *Relay) Member() *consumerdelay.Consumer { return r.member }

// Cluster returns the name of the RocketMQ cluster that holds the inbox topic.
func (r *Relay) Cluster() string { return r.options.ClusterName }

// Count is how many messages have had the outcome on this node.
func (r *Relay) Count(outcome Outcome) uint64 { return r.counts[outcome].Load() }
