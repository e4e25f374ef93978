package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

// The budgets bound what requests can make a node hold at once. Past one, a request gets 429.
const (
	// maxRequests counts those that have arrived whole, and are not yet answered.
	maxRequests = 2048
	// maxHeldBytes bounds the request bodies, and the messages decoded from them.
	maxHeldBytes = 128 << 20
	// maxLoadBytes bounds the payloads that are loaded from Redis for answers.
	maxLoadBytes = 256 << 20
)

// The size of what is stored isn't known until it has been loaded, so a request reserves the most
// that it could load. It may wait for loadWait until that much is free.
const (
	scheduleLoadBytes = 128 << 10
	messageLoadBytes  = 4 << 20
	pageLoadBytes     = 8 << 20
	loadWait          = 2 * time.Second
)

// budget is the node's limit on one resource.
type budget struct {
	size int64
	free *semaphore.Weighted
	// what names the resource in an error.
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

// callerBudget lets one caller take up to half of a node's budget, so that a caller who is slow or
// greedy leaves some for the others.
type callerBudget struct {
	own  *semaphore.Weighted
	node budget
}

type callerBudgets struct{ requests, bodies, loads callerBudget }

func (b budgets) forCaller() callerBudgets {
	of := func(node budget) callerBudget { return callerBudget{semaphore.NewWeighted(node.size / 2), node} }
	return callerBudgets{of(b.requests), of(b.bodies), of(b.loads)}
}

func (b callerBudget) take(n int64) error {
	if !b.own.TryAcquire(n) {
		return b.busy("caller")
	}
	if !b.node.free.TryAcquire(n) {
		b.own.Release(n)
		return b.busy("node")
	}
	return nil
}

func (b callerBudget) await(ctx context.Context, n int64) error {
	ctx, cancel := context.WithTimeout(ctx, loadWait)
	defer cancel()
	if b.own.Acquire(ctx, n) != nil {
		return b.busy("caller")
	}
	if b.node.free.Acquire(ctx, n) != nil {
		b.own.Release(n)
		return b.busy("node")
	}
	return nil
}

func (b callerBudget) release(n int64) {
	b.node.free.Release(n)
	b.own.Release(n)
}

func (b callerBudget) busy(who string) error {
	return wire.NewProblem(http.StatusTooManyRequests, wire.CodeBusy,
		fmt.Sprintf("this %s is at its limit of %s; nothing was done, so try again shortly", who, b.node.what))
}
