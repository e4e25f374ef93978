package scheduler

import (
	"context"
	"time"
)

// uninterrupted returns the context for one call to Redis, which a shutdown
// lets finish. Cut short, it could leave a lease or a claim that nobody knows of.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), leaseLength)
}

// pause waits for a time, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// nudge wakes whoever waits on a channel with room for one, now or when it next does.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
