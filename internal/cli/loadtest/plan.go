package loadtest

import (
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// TopicPrefix starts the name of every topic that a run may load, so that none is a real one by accident.
const TopicPrefix = "delayd-bench"

// The limits of a plan.
const (
	// MaxMessages bounds a run's own memory, which is about 20 bytes a message.
	MaxMessages = 10_000_000
	MaxRate     = 1_000_000
	MaxCallers  = 128 // as many connections as the client keeps
	// MaxTime bounds each of a plan's durations.
	MaxTime = time.Hour

	maxWaitingBytes  = 4 << 30
	maxInFlightBytes = 128 << 20
)

// Plan is a load. Every due time follows from it alone, so a slow node can't thin the load out.
type Plan struct {
	Topic    string
	Messages int
	// Rate is how many fall due each second. With zero, all do at one instant.
	Rate int
	// Delay runs from when a message is to be submitted to its due time.
	Delay     time.Duration
	BodyBytes int
	// OrderKeys is the number of keys, which the messages take in turn.
	OrderKeys int
	Callers   int
	// Batch is the number of messages in a request. With 1, the endpoint for single messages is used.
	Batch int
	// Wait is the silence after which what is due and has not come is missing.
	Wait time.Duration
	// Linger is how long to listen for repeats after the last message.
	Linger time.Duration
}

// CheckTopic accepts a topic that is plainly a benchmark's.
func CheckTopic(topic string) error {
	if !strings.HasPrefix(topic, TopicPrefix) {
		return fmt.Errorf("it must start with %s, so that no real consumer gets the load", TopicPrefix)
	}
	return message.ValidateTopic(topic)
}

// DefaultDelay returns a delay within which a modest node can accept all the messages.
func (p Plan) DefaultDelay() time.Duration {
	seconds := int64(2)
	if p.Rate == 0 {
		seconds += int64(p.Messages/10_000+p.Messages/p.Batch/2000) + int64(p.Messages)*int64(p.BodyBytes)/(20<<20)
	}
	return min(time.Duration(seconds)*time.Second, MaxTime)
}

// Check refuses a plan whose numbers, each within its limit, are together too much.
func (p Plan) Check() error {
	waiting := int64(p.Messages)
	if p.Rate > 0 {
		waiting = min(waiting, int64(p.Rate)*p.Delay.Milliseconds()/1000+int64(p.Batch))
	}
	if size := waiting * int64(p.BodyBytes); size > maxWaitingBytes {
		return fmt.Errorf("%d MiB of payloads would wait in Redis at once, and the limit is %d; use fewer or smaller messages",
			size>>20, maxWaitingBytes>>20)
	}
	if size := int64(min(p.Callers*p.Batch, p.Messages)) * int64(p.BodyBytes); size > maxInFlightBytes {
		return fmt.Errorf("%d MiB of payloads would be in requests at once, and the limit is %d; use smaller batches or fewer callers",
			size>>20, maxInFlightBytes>>20)
	}
	return nil
}

// dueAfterFirst returns how much later than the first message number i is due, in whole milliseconds.
func (p Plan) dueAfterFirst(i int) time.Duration {
	if p.Rate == 0 {
		return 0
	}
	return time.Duration(int64(i)*1000/int64(p.Rate)) * time.Millisecond
}
