package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

// What a node holds at once. One token may have half of each.
const (
	// maxRequests counts those that have arrived whole, and are not yet answered.
	maxRequests = 2048
	// maxHeldBytes bounds the request bodies, and what is made of them.
	maxHeldBytes = 128 << 20
	// maxLoadBytes bounds the payloads that are read from Redis for answers.
	maxLoadBytes = 256 << 20
)

// The size of what is stored isn't known until it has been read, so a read
// reserves the most that it can bring, and may wait a little for its turn.
const (
	scheduleLoadBytes = 128 << 10
	messageLoadBytes  = 4 << 20
	pageLoadBytes     = 8 << 20
	loadWait          = 2 * time.Second
)

// budget is the node's limit on one thing.
type budget struct {
	size int64
	free *semaphore.Weighted
	// what words the limit of a share.
	what string
}

type budgets struct{ requests, bodies, loads budget }

func newBudgets() budgets {
	of := func(size int64, what string) budget { return budget{size, semaphore.NewWeighted(size), what} }
	return budgets{
		requests: of(maxRequests, "requests in flight"),
		bodies:   of(maxHeldBytes, "request bodies in memory"),
		loads:    of(maxLoadBytes, "reads in progress"),
	}
}

// share is one caller's way to a budget. It reaches only half, so that a
// caller who is slow or greedy leaves room for the others.
type share struct {
	own  *semaphore.Weighted
	node budget
}

type shares struct{ requests, bodies, loads share }

func (b budgets) newShares() shares {
	of := func(node budget) share { return share{semaphore.NewWeighted(node.size / 2), node} }
	return shares{of(b.requests), of(b.bodies), of(b.loads)}
}

// take doesn't wait.
func (s share) take(n int64) error {
	if !s.own.TryAcquire(n) {
		return s.busy("caller")
	}
	if !s.node.free.TryAcquire(n) {
		s.own.Release(n)
		return s.busy("node")
	}
	return nil
}

// await is take, after up to loadWait.
func (s share) await(ctx context.Context, n int64) error {
	ctx, cancel := context.WithTimeout(ctx, loadWait)
	defer cancel()
	if s.own.Acquire(ctx, n) != nil {
		return s.busy("caller")
	}
	if s.node.free.Acquire(ctx, n) != nil {
		s.own.Release(n)
		return s.busy("node")
	}
	return nil
}

func (s share) release(n int64) {
	s.node.free.Release(n)
	s.own.Release(n)
}

func (s share) busy(who string) error {
	return wire.NewProblem(http.StatusTooManyRequests, wire.CodeBusy,
		fmt.Sprintf("this %s is at its limit of %s; nothing was done, so try again shortly", who, s.node.what))
}
