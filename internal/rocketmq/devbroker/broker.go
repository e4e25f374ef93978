// Package devbroker is a RocketMQ name server and broker in memory, on one
// port, for `delayd dev` and for tests. It keeps nothing when the process ends.
//
// It speaks enough of the remoting protocol for an unmodified rocketmq-client-go:
// single and batch sends, long-polled pulls with tag filters, groups with their offsets, queue locks
// and members' reports, delay levels, retry and dead-letter topics, and creating and listing topics.
// Like a 4.x broker it ignores the timer properties. It has no transactions, SQL92 filters, search,
// replicas or authentication, so what works here proves nothing about RocketMQ.
package devbroker

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// The defaults of [Options].
const (
	DefaultMaxBytes = 128 << 20
	DefaultQueues   = 4
	DefaultName     = "devbroker"
)

// The limits of a real broker with its default settings.
const (
	maxPullMessages = 32
	maxPullBytes    = 256 << 10 // but a pull always gets its first message
	lockLifetime    = time.Minute
)

// The limits that bound this broker's memory, beside [Options.MaxBytes] and the server package's.
const (
	maxTopics      = 1024
	maxQueues      = 64 // of one topic
	maxGroups      = 256
	maxGroupQueues = 4096 // that one group has an offset or a lock for
	maxClientName  = 255  // bytes in the name of a group or a client
	maxSends       = 128  // in progress; more wait on their connections
	maxHeldPulls   = 4096
	maxHold        = 30 * time.Second
)

// Options configures a [Broker]. The zero value is usable.
type Options struct {
	// MaxBytes bounds the messages kept, of all topics together. Past it the
	// oldest are dropped, whether or not anyone has read them.
	MaxBytes int
	// Queues is how many queues a topic gets when its first use creates it: at most 64.
	Queues int
	// NoAutoCreate leaves creating topics to [Broker.CreateTopic] and admin
	// clients. A group's retry and dead-letter topics still appear by themselves.
	NoAutoCreate bool
	// Name is the broker's name in routes.
	Name string
	// Advertise is the broker's address in routes. By default each client is
	// given the address it connected to, which is one it can reach.
	Advertise string
	// OnSend, if set, sees the messages of each valid send before they are
	// stored, and says what goes wrong with it. It is called concurrently. It
	// may block, but must return once ctx ends, as it does with the connection.
	OnSend func(ctx context.Context, batch []Message) Fault
	// Intercept, if set, sees each request first. A response that it returns
	// takes the place of the broker's own. It is called concurrently, and must not block.
	Intercept func(request *protocol.Frame) *protocol.Frame
	// Logger gets a line for each client that misbehaves. Nil discards them.
	Logger *slog.Logger
}

// Fault is what goes wrong with one send. With the zero Fault, nothing does.
type Fault struct {
	// Code answers with this response code in place of success.
	Code int
	// Remark is the text that goes with Code.
	Remark string
	// Hang never answers.
	Hang bool
	// Cut closes the connection in place of an answer.
	Cut bool
	// Store stores the messages all the same.
	Store bool
}

// Message is a message as a consumer would see it.
type Message struct {
	Topic string
	Queue int
	// Offset is the message's place in its queue, once it is stored.
	Offset int64
	// Body is inflated if the producer compressed it, or as it was sent if that fails.
	Body []byte
	// Properties includes RocketMQ's own, such as TAGS, KEYS and UNIQ_KEY.
	Properties map[string]string
	StoredAt   time.Time
}

// Broker is the name server and the broker. Its methods are safe for concurrent use.
type Broker struct {
	options Options

	sends, heldPulls *semaphore.Weighted

	mu     sync.Mutex
	log    commitLog
	topics map[string][]*queue
	groups map[string]*group
	levels []delayLevel
}

// New returns an empty broker. It starts nothing: see [Broker.Serve].
func New(options Options) *Broker {
	options.MaxBytes = cmp.Or(max(options.MaxBytes, 0), DefaultMaxBytes)
	options.Queues = cmp.Or(min(max(options.Queues, 0), maxQueues), DefaultQueues)
	options.Name = cmp.Or(options.Name, DefaultName)
	b := &Broker{
		options:   options,
		sends:     semaphore.NewWeighted(maxSends),
		heldPulls: semaphore.NewWeighted(maxHeldPulls),
		log:       commitLog{maxBytes: options.MaxBytes},
		topics:    map[string][]*queue{},
		groups:    map[string]*group{},
	}
	for _, delay := range protocol.DefaultDelayLevels() {
		b.levels = append(b.levels, delayLevel{delay: delay})
	}
	return b
}

// Messages returns copies of what the topic holds, in the order they were stored.
func (b *Broker) Messages(topic string) []Message {
	var held []*record
	b.mu.Lock()
	queues := b.topics[topic]
	for _, r := range b.log.records {
		if r.QueueID < len(queues) && r.queue == queues[r.QueueID] {
			held = append(held, r)
		}
	}
	b.mu.Unlock()
	return messages(held)
}

func messages(records []*record) []Message {
	all := make([]Message, len(records))
	for i, r := range records {
		body, err := protocol.Inflate(r.Body, r.SysFlag)
		if err != nil {
			body = r.Body
		}
		all[i] = Message{Topic: r.Topic, Queue: r.QueueID, Offset: r.Offset, Body: bytes.Clone(body), Properties: r.Properties.Map(), StoredAt: r.StoredAt}
	}
	return all
}
