package script

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// maxQueuedOps bounds what waits while Redis is slow.
	maxQueuedOps = 100_000
	// overlapOps is how many ops must wait for a second pipeline to go beside the one in flight. Redis
	// then has work while the node reads one's answers and writes the next.
	overlapOps = 24
)

// ErrBusy means that too many calls wait for Redis. Nothing was changed.
var ErrBusy = errors.New("too many calls are waiting for redis; try again shortly")

// queue holds the calls that arrived while a pipeline was in flight. They go
// together in the next one, so batches grow with the load, and no timer makes
// a lone call wait.
type queue struct {
	mu    sync.Mutex
	calls []*call
	ops   int
	// flushers counts the goroutines that send its pipelines.
	flushers int
}

// wantsFlusher reports whether the waiting calls are worth a flusher, given how many others run.
func (q *queue) wantsFlusher(others int) bool {
	return others == 0 && len(q.calls) > 0 || others == 1 && q.ops >= overlapOps
}

type call struct {
	ops []*Op
	// abandoned is closed when the caller has left.
	abandoned <-chan struct{}
	done      chan struct{}
}

// Coalesce runs ops in a pipeline that it shares with concurrent callers. If it succeeds, each op has
// its own answer or error. If it fails, the ops may still be in flight, and must not be read.
func (r *Runner) Coalesce(ctx context.Context, ops ...*Op) error {
	c := &call{ops: ops, abandoned: ctx.Done(), done: make(chan struct{})}
	r.probeDownShards(ctx, ops)
	q := &r.queue
	if len(ops) > 0 && r.MustWait(ops[0]) {
		q = &r.durableQueue
	}
	q.mu.Lock()
	if q.ops+len(ops) > maxQueuedOps {
		q.mu.Unlock()
		return ErrBusy
	}
	q.calls, q.ops = append(q.calls, c), q.ops+len(ops)
	if q.wantsFlusher(q.flushers) {
		q.flushers++
		// One caller's deadline must not fail the rest. A pipeline has its own.
		go r.flush(context.WithoutCancel(ctx), q)
	}
	q.mu.Unlock()

	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return connect.Classify(ctx.Err())
	}
}

// CoalesceOne is [Runner.Coalesce] for a single op.
func (r *Runner) CoalesceOne(ctx context.Context, o *Op) (Answer, error) {
	if err := r.Coalesce(ctx, o); err != nil {
		return Answer{}, err
	}
	return o.Answer, o.Err
}

// CoalesceAll is [Runner.Coalesce] for ops that are of use only if all succeed.
func (r *Runner) CoalesceAll(ctx context.Context, ops []*Op) error {
	if err := r.Coalesce(ctx, ops...); err != nil {
		return err
	}
	return firstError(ops)
}

// flush sends pipelines until no call waits.
func (r *Runner) flush(ctx context.Context, q *queue) {
	for calls := q.take(); len(calls) > 0; calls = q.take() {
		var ops []*Op
		for _, c := range calls {
			ops = append(ops, c.ops...)
		}
		outage := r.RunUnlessDown(ctx, ops)
		for _, c := range calls {
			close(c.done)
		}
		if outage != nil {
			r.probeOtherShards(ctx, outage)
		}
		runtime.Gosched() // Callers that come straight back then fill the next pipeline.
	}
}

// take empties the queue, and returns the calls that someone still waits for. If it returns none, the
// flusher is no longer counted, and must end.
func (q *queue) take() []*call {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.wantsFlusher(q.flushers - 1) {
		q.flushers--
		return nil
	}
	calls := q.calls[:0]
	for _, c := range q.calls {
		select {
		case <-c.abandoned:
		default:
			calls = append(calls, c)
		}
	}
	q.calls, q.ops = nil, 0
	if len(calls) == 0 {
		q.flushers--
	}
	return calls
}
