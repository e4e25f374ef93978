// Package wait has the sleeps of background loops, which a context or a signal can cut short.
package wait

import (
	"context"
	"time"
)

// Wake signals on a channel of capacity one, without blocking. If nobody is waiting, the
// signal stays there for the next wait.
func Wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// Sleep waits for d, or until ctx ends. It reports whether ctx is still going.
func Sleep(ctx context.Context, d time.Duration) bool { return SleepUnless(ctx, d, nil) }

// SleepUnless is a [Sleep] that also ends when it is woken.
func SleepUnless(ctx context.Context, d time.Duration, woken <-chan struct{}) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-woken:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
