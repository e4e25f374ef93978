// Package scheduler sends the messages of a store when they are due.
//
// A scheduler leases some of the store's shards, and runs a poller on each. The
// poller sleeps until a message is due, claims a batch, hands it to a [Sender],
// and settles each message by writing its outcome back to the store.
//
// Any number of schedulers can share a store. They keep no state of their own,
// and divide the shards evenly as they come and go.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// Sender hands messages to their destination.
type Sender interface {
	// Capacity returns how many more messages of the topic could start now, or
	// math.MaxInt if none ever waits. Nothing is claimed while it is zero, and
	// it is asked again whenever an outcome is reported, and ten times a second.
	Capacity(topic string) int

	// Send tries a batch of one topic, and before it returns reports each index
	// once, as soon as its outcome is known. One that it leaves out counts as
	// failed, and maybe sent.
	//
	// Messages with one order key go in the batch's order. After one that is
	// neither accepted nor refused, the rest of that key must be skipped. Send
	// is called concurrently, but not twice at once with the same topic and key,
	// unless the shard's lease was lost during the first call.
	//
	// When ctx ends, what has not started must be reported as skipped. What has
	// started should run on, to a timeout of the sender's own.
	Send(ctx context.Context, batch []message.Delivery, report message.Report)
}

// Grouper is a [Sender] that knows which topics share a destination. Those then
// share its probes in an outage, and its pace while it is overloaded. With any
// other sender, each topic counts as a destination of its own.
type Grouper interface {
	// DestinationOf returns the same name for topics with the same destination.
	DestinationOf(topic string) string
}

// The defaults of [Options].
const (
	DefaultMaxAttempts = 16
	DefaultRetryMin    = 500 * time.Millisecond
	DefaultRetryMax    = 30 * time.Second
)

// Store is where the messages are kept. Pass a *store.Store.
type Store interface{ redisstore.Provider }

// Options configure a [Scheduler]. The zero value is ready to use.
type Options struct {
	// MaxAttempts is how many failures count against a message before it is a
	// dead letter. A failure counts only if the destination was not busy or
	// down, accepts most of the topic's messages, and has accepted one since this
	// message's last attempt. So an outage makes no dead letters.
	MaxAttempts int
	// The wait before a retry starts at RetryMin, and doubles up to RetryMax.
	// Up to half of it is taken off at random.
	RetryMin, RetryMax time.Duration
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// shardStore is what a scheduler asks of the store. The rest goes through the
// node's membership and its leases.
type shardStore interface {
	Shards() int
	Now() time.Time
	NewNode() *redisstore.Node
	Watch(ctx context.Context, hear func(redisstore.Hint))
	Tidy(ctx context.Context, shard int) error
}

// Scheduler delivers the messages of one store.
type Scheduler struct {
	store         shardStore
	sender        Sender
	destinationOf func(topic string) string
	policy        retryPolicy
	log           *slog.Logger
	// throttled is log, for what can happen thousands of times a second.
	throttled    *slog.Logger
	health       *health
	budget       *budget
	backlogSlots *backlogSlots
	// mailboxes is indexed by shard.
	mailboxes []*mailbox
}

// New returns a scheduler that does nothing until it is run.
func New(st Store, sender Sender, options Options) (*Scheduler, error) {
	policy := retryPolicy{
		maxFaults: cmp.Or(options.MaxAttempts, DefaultMaxAttempts),
		backoff:   backoff{first: cmp.Or(options.RetryMin, DefaultRetryMin), limit: options.RetryMax},
	}
	// Either bound may be set alone, even past the other's default.
	if options.RetryMax == 0 {
		policy.backoff.limit = max(DefaultRetryMax, policy.backoff.first)
	} else if options.RetryMin == 0 {
		policy.backoff.first = min(DefaultRetryMin, options.RetryMax)
	}
	switch {
	case st == nil || sender == nil:
		return nil, errors.New("a scheduler needs a store and a sender")
	case policy.maxFaults < 1:
		return nil, fmt.Errorf("max attempts: %d is too few; use 1 or more", options.MaxAttempts)
	case policy.backoff.first < time.Millisecond || policy.backoff.first > policy.backoff.limit || policy.backoff.limit > message.MaxDelay:
		return nil, fmt.Errorf("retry min %s and retry max %s: use 1ms to 100 years, with min no greater than max",
			policy.backoff.first, policy.backoff.limit)
	}

	log := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &Scheduler{
		store: redisstore.From(st), sender: sender, policy: policy, log: log, throttled: throttle(log),
		budget: newBudget(), destinationOf: func(topic string) string { return topic },
	}
	if grouper, ok := sender.(Grouper); ok {
		s.destinationOf = grouper.DestinationOf
	}
	s.health = newHealth(s.throttled, s.wakeRecovered)
	s.backlogSlots = &backlogSlots{freed: s.wakeBlocked, taken: map[string]int{}}
	for range s.store.Shards() {
		s.mailboxes = append(s.mailboxes, newMailbox())
	}
	return s, nil
}

// Run delivers until ctx ends, and waits out any failure of Redis or a
// destination. Then it hands its shards over, lets the sends in flight finish,
// and records them, so that nothing is repeated. It fails if Redis was down
// for that, in which case the next owner sends those messages again. It also
// ends, with [store.ErrNewerFormat] or [store.ErrShardCount], if the namespace
// is recreated with another format or number of shards.
func (s *Scheduler) Run(ctx context.Context) error {
	c := newCoordinator(s)
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		s.store.Watch(ctx, func(hint redisstore.Hint) {
			if hint.Nodes {
				wait.Wake(c.wake)
			} else {
				s.mailboxes[hint.Shard].hint(hint.Topic, hint.At)
			}
		})
	})
	return c.run(ctx)
}

func (s *Scheduler) wakeRecovered(topic string) {
	for _, in := range s.mailboxes {
		in.recovered(topic)
	}
}

// wakeBlocked wakes the pollers whose due messages wait for memory, capacity or a
// backlog slot. They race for it, so the first to be woken is chosen at random.
func (s *Scheduler) wakeBlocked() {
	first := rand.IntN(len(s.mailboxes))
	for i := range s.mailboxes {
		s.mailboxes[(first+i)%len(s.mailboxes)].noteRoomFreed()
	}
}

func (s *Scheduler) logRedisError(action string, err error) {
	s.throttled.Warn("a call to redis failed, and will be tried again", "action", action, "error", err)
}
