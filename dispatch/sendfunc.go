package dispatch

import (
	"context"
	"math"
	"sync"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/message"
)

// SendFunc makes a [Destination] of a function that sends one delivery. The
// function must be safe for concurrent use, and must have a timeout of its own:
// its context is never cancelled, so that an attempt is not cut off half done.
//
// A type that needs its own Check or Capacity can still use SendFunc(f).Send as its Send.
type SendFunc func(ctx context.Context, delivery *message.Delivery) message.Outcome

// Check refuses nothing.
func (SendFunc) Check(*message.Message) error { return nil }

// Capacity sets no limit.
func (SendFunc) Capacity(string) int { return math.MaxInt }

// Send calls f for the deliveries of each order key one after another, and for different
// keys, and deliveries with no key, concurrently. It keeps the contract of [Destination].
func (f SendFunc) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	var running sync.WaitGroup
	for _, waiting := range keyorder.ByKey(batch) {
		running.Go(func() {
			reporter := keyorder.New(batch, report)
			for len(waiting) > 0 && ctx.Err() == nil {
				next := waiting[:1:1]
				waiting = reporter.Ahead(ctx, waiting[1:], func() {
					reporter.Settle(f(context.WithoutCancel(ctx), &batch[next[0]]), next)
				})
			}
			reporter.Skip(waiting)
		})
	}
	running.Wait()
}
