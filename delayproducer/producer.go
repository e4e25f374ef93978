// Package delayproducer moves a RocketMQ producer's delayed messages to delayd,
// with no change to the code that sends them.
//
// A [Producer] wraps a [rocketmq.Producer], and is one. A message with a delay
// level, or with TIMER_DELAY_SEC, TIMER_DELAY_MS or TIMER_DELIVER_MS, goes to
// delayd, and can be cancelled by the [ID] in its result. Any other message goes
// to the wrapped producer untouched.
//
// # What carries over
//
// The due time follows the rules of RocketMQ 5.3, but may be up to 100 years
// away. Consumers get the body, flag, tag, keys and user properties, and the result's
// MsgID as the message's id. The sharding key is also the order key, from which
// delayd chooses the queue: the wrapped producer's selector and interceptors
// never see a delayed message.
//
// A delayed message is refused with a [*message.InvalidError] if it has what
// delayd can't honour: a Queue, or a part in a transaction.
//
// # Retries
//
// A send that fails may have been stored all the same. It leaves a note in the
// message's properties, so that sending that message again, unchanged, can't
// double it. A send that succeeds leaves none, so the next is a new message. For
// a retry that builds the message anew, choose its id with [WithID].
package delayproducer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// DefaultMaxInFlight is the default of [Options.MaxInFlight].
const DefaultMaxInFlight = 128

const (
	// submitTimeout bounds a call to delayd, with its retries.
	submitTimeout = 15 * time.Second
	// shutdownTimeout leaves a mixed batch time for both of its parts.
	shutdownTimeout = 2 * submitTimeout
)

// Submitter is the part of *client.Client that a [Producer] needs.
type Submitter interface {
	// SubmitBatch returns a result for each message, in the same order.
	SubmitBatch(ctx context.Context, messages []message.Message) []message.Result
}

// Options configure a [Producer]. The zero value is ready to use.
type Options struct {
	// Levels is the broker's messageDelayLevel: the delay of level 1, of level 2,
	// and so on. Empty means RocketMQ's own 18, from a second to two hours.
	Levels []time.Duration
	// Namespace is the argument of producer.WithNamespace. It is read from a
	// producer that [rocketmq.NewProducer] made, so only other kinds need it.
	Namespace string
	// MaxInFlight bounds the calls of [Producer.SendAsync] that wait for delayd.
	MaxInFlight int
}

// broker lets [Producer] embed the interface without exporting a field. It must
// embed it, since no other module can name RequestAsync's callback type.
type broker = rocketmq.Producer

// Producer is a [rocketmq.Producer] that is safe for concurrent use.
//
// Start, Request and RequestAsync are the wrapped producer's own. So a request's
// delay stays with the broker, which alone can route the reply.
type Producer struct {
	broker
	delayd      Submitter
	levels      convert.Levels
	topicPrefix string
	// slots bounds the calls of SendAsync that wait for delayd.
	slots *semaphore.Weighted
	sends inFlight
}

// New wraps a producer, which may have been started already. It connects to nothing.
func New(wrapped rocketmq.Producer, delayd Submitter, options Options) (*Producer, error) {
	switch {
	case wrapped == nil || delayd == nil:
		return nil, errors.New("a delaying producer needs a RocketMQ producer and a client of delayd")
	case options.MaxInFlight < 0:
		return nil, fmt.Errorf("max in flight: %d is negative; leave it out for %d", options.MaxInFlight, DefaultMaxInFlight)
	}
	for i, delay := range options.Levels {
		if delay < time.Millisecond || delay > message.MaxDelay {
			return nil, fmt.Errorf("levels: level %d is %s; use 1ms to 100 years", i+1, delay)
		}
	}
	p := &Producer{
		broker: wrapped,
		delayd: delayd,
		levels: slices.Clone(options.Levels),
		slots:  semaphore.NewWeighted(int64(cmp.Or(options.MaxInFlight, DefaultMaxInFlight))),
	}
	if len(p.levels) == 0 {
		p.levels = protocol.DefaultDelayLevels()
	}
	own := namespaceOf(wrapped)
	if own != "" && options.Namespace != "" && own != options.Namespace {
		return nil, fmt.Errorf("namespace: it is %q, but the producer's is %q; leave it out", options.Namespace, own)
	}
	if namespace := cmp.Or(own, options.Namespace); namespace != "" {
		p.topicPrefix = namespace + "%"
	}
	return p, nil
}

// namespaceOf reads the option from the library's producer, which has no method
// for it. A user who had to repeat it, and forgot, would fill the wrong topic.
func namespaceOf(p rocketmq.Producer) string {
	value := reflect.Indirect(reflect.ValueOf(p))
	for _, field := range []string{"options", "Namespace"} {
		if value.Kind() != reflect.Struct {
			return ""
		}
		value = value.FieldByName(field)
	}
	if value.Kind() != reflect.String {
		return ""
	}
	return value.String()
}

// Shutdown refuses new sends, waits up to 30 s for those under way and their
// callbacks, and then shuts the wrapped producer down.
func (p *Producer) Shutdown() error {
	err := p.sends.close(shutdownTimeout)
	return errors.Join(err, p.broker.Shutdown())
}
