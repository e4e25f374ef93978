// Package sendtest makes batches for the tests of destinations, and records
// what is reported of them.
package sendtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

// Patience is how long a test waits for what should happen at once.
const Patience = time.Minute

// Sender is the part of a destination that sends.
type Sender interface {
	Send(ctx context.Context, batch []message.Delivery, report message.Report)
}

// Batch returns a delivery for each order key, where "" is none. The id and the
// body of each are its index.
func Batch(topic string, orderKeys ...string) []message.Delivery {
	batch := make([]message.Delivery, len(orderKeys))
	for i, key := range orderKeys {
		id := strconv.Itoa(i)
		batch[i] = message.Delivery{
			Message:    message.Message{ID: id, Topic: topic, Body: []byte(id), Due: message.After(0), OrderKey: key},
			DueAt:      time.UnixMilli(1_800_000_000_000 + int64(i)),
			DeliveryID: fmt.Sprintf("%X", RandomBytes(16)),
			Attempt:    1,
		}
	}
	return batch
}

// Unkeyed returns a [Batch] of deliveries with no order key.
func Unkeyed(topic string, count int) []message.Delivery {
	return Batch(topic, make([]string, count)...)
}

// RandomBytes returns bytes that don't compress.
func RandomBytes(count int) []byte {
	random := make([]byte, count)
	_, _ = rand.Read(random) // It never fails.
	return random
}

// Call is a call of Send that may still be running.
type Call struct {
	tb       testing.TB
	returned chan struct{}
	reported []chan struct{}

	mu       sync.Mutex
	outcomes []message.Outcome
}

// Start calls Send in the background, and fails the test unless each index is
// reported exactly once before it returns.
func Start(ctx context.Context, tb testing.TB, sender Sender, batch []message.Delivery) *Call {
	c := &Call{tb: tb, returned: make(chan struct{}), outcomes: make([]message.Outcome, len(batch))}
	for range batch {
		c.reported = append(c.reported, make(chan struct{}))
	}
	go func() {
		defer close(c.returned)
		sender.Send(ctx, batch, c.report)
		for i := range batch {
			assert.True(tb, c.Reported(i), "Send returned without reporting index %d", i)
		}
	}()
	return c
}

func (c *Call) report(outcome message.Outcome, indexes ...int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range indexes {
		if assert.False(c.tb, c.Reported(i), "index %d was reported twice", i) {
			c.outcomes[i] = outcome
			close(c.reported[i])
		}
	}
}

// Reported says whether the outcome of the index is in.
func (c *Call) Reported(index int) bool {
	select {
	case <-c.reported[index]:
		return true
	default:
		return false
	}
}

// Outcome waits for the outcome of one index.
func (c *Call) Outcome(index int) message.Outcome {
	c.tb.Helper()
	Receive(c.tb, c.reported[index])
	return c.outcomes[index]
}

// Wait returns every outcome once Send has returned.
func (c *Call) Wait() []message.Outcome {
	c.tb.Helper()
	Receive(c.tb, c.returned)
	return c.outcomes
}

// Send sends a batch and returns its outcomes.
func Send(tb testing.TB, sender Sender, batch []message.Delivery) []message.Outcome {
	tb.Helper()
	return Start(tb.Context(), tb, sender, batch).Wait()
}

// Deliver sends a batch, all of which must be accepted.
func Deliver(tb testing.TB, sender Sender, batch []message.Delivery) {
	tb.Helper()
	for i, outcome := range Send(tb, sender, batch) {
		require.Equal(tb, message.Accepted, outcome.Verdict, "index %d: %v", i, outcome.Err)
	}
}

// DeliverEventually sends a batch until all of it is accepted.
func DeliverEventually(tb testing.TB, sender Sender, batch []message.Delivery) {
	tb.Helper()
	require.EventuallyWithT(tb, func(collect *assert.CollectT) {
		outcomes := Send(tb, sender, batch)
		assert.Equal(collect, slices.Repeat([]message.Verdict{message.Accepted}, len(batch)), Verdicts(outcomes), outcomes)
	}, Patience, 20*time.Millisecond)
}

// Verdicts returns the verdict of each outcome.
func Verdicts(outcomes []message.Outcome) []message.Verdict {
	verdicts := make([]message.Verdict, len(outcomes))
	for i, outcome := range outcomes {
		verdicts[i] = outcome.Verdict
	}
	return verdicts
}

// Receive returns the next value of a channel, or fails the test after [Patience].
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		require.FailNow(tb, "what the test waits for did not happen")
	}
	return value
}
