// Package park decides which of a RocketMQ client's requests are delayd's, carries them out, and
// answers them as a broker would. To park a send is to store it in delayd until it is due.
//
// A request goes through three steps, of which only the last may wait:
//
//  1. [MayTake] looks at its bytes, and rules out nearly all ordinary traffic.
//  2. [Parker.Take] looks at the decoded frame, and decides.
//  3. [Parker.Answer] asks the guard about the client's rights, and then calls the intake.
//
// The package opens no connection. Moving frames is the job of package gateway.
package park

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

const (
	// answerWithin leaves a client time to read the answer: by default it gives up after 3 s.
	answerWithin = 2500 * time.Millisecond
	// maxBatchMembers is about what Redis can store in a fraction of that time.
	maxBatchMembers = 10_000
	// maxPropertiesBytes is a broker's own limit on the properties of a send.
	maxPropertiesBytes = 32 << 10
	// maxSharedBytes bounds a batch's own properties times its members, each of which gets a copy.
	maxSharedBytes = 4 << 20
	// maxInflatedBytes bounds the inflated bodies of all connections together. The gateway bounds the
	// frames, but a body can be a thousand times the size of its frame.
	maxInflatedBytes = 256 << 20
	// maxInflating bounds the bodies that are being inflated, since zstd's window can take 128 MiB.
	maxInflating = 4
)

// Guard is what a [Parker] needs of a [*guard.Guard].
type Guard interface {
	Check(ctx context.Context, peer guard.Peer, request *protocol.Frame, topic string) (refusal *protocol.Frame)
	Authorize(ctx context.Context, peer guard.Peer, request *protocol.Frame, topic string) (refusal *protocol.Frame)
	Limits(ctx context.Context, peer guard.Peer) (guard.Limits, error)
}

// Options configure a [Parker]. Intake and Guard are required.
type Options struct {
	Intake *intake.Scoped
	Guard  Guard
	// Cluster is delayd's name for the RocketMQ cluster behind the gateway.
	Cluster string
	// Pins reports whether a topic's route leads to that cluster, so that a message can keep the
	// queue that its producer chose. If it is nil, every topic's does.
	Pins func(topic string) bool
	// PassTopics are never parked. The relay's inbox is one: its DELAYD_ properties are for the relay.
	PassTopics []string
	// Now reads Redis's clock, by which the age of a stored message is judged. The default is [time.Now].
	Now func() time.Time
	// Observe, if set, hears how long each call of [Parker.Answer] took.
	Observe func(requests int, took time.Duration)
	// Logger gets the reasons for refusals, at most one a second. Nil discards them.
	Logger *slog.Logger
}

// Parker takes and answers requests. It is safe for concurrent use.
type Parker struct {
	options   Options
	inflated  *semaphore.Weighted
	inflating chan struct{}
	tally
}

// New returns a parker. It has no background work, and needs no closing.
func New(options Options) *Parker {
	if options.Now == nil {
		options.Now = time.Now
	}
	p := &Parker{options: options, inflated: semaphore.NewWeighted(maxInflatedBytes), inflating: make(chan struct{}, maxInflating)}
	p.logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p.logLimit.Interval = time.Second
	return p
}
