package consumerdelay

import (
	"context"
	"time"
)

// wake makes the loop that waits on the channel go round once more.
func wake(loop chan<- struct{}) {
	select {
	case loop <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sleep reports whether ctx is still going.
func sleep(ctx context.Context, d time.Duration) bool { return sleepUnless(ctx, d, nil) }

func sleepUnless(ctx context.Context, d time.Duration, woken <-chan struct{}) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-time.After(d):
	case <-woken:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
