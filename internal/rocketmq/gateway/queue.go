package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

// A queue holds one connection's requests for the parker. A worker hands them over in order, all
// that have arrived at a time, while the connection's other frames go on past them.
type queue struct {
	worker sync.WaitGroup
	// emptied wakes the connection's reader, if it waits for room.
	emptied chan struct{}

	mu      sync.Mutex
	waiting []queued
	bytes   int64
	// busySince is when the worker began its batch, or zero if there is no worker.
	busySince time.Time
}

type queued struct {
	envelope protocol.Envelope
	raw      protocol.RawFrame
	request  *park.Request
}

func (r queued) cost() int64 { return int64(len(r.raw)) + parkedOverheadBytes }

func (q *queue) init() { q.emptied = make(chan struct{}, 1) }

// add queues a request if there is room. If not, it says how long the worker has been on its batch.
func (q *queue) add(r queued) (added bool, busyFor time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= maxQueuedRequests || q.bytes >= maxQueuedBytes {
		if !q.busySince.IsZero() {
			busyFor = time.Since(q.busySince)
		}
		return false, busyFor
	}
	q.waiting = append(q.waiting, r)
	q.bytes += r.cost()
	return true, 0
}

// claim reports whether the caller must start a worker.
func (q *queue) claim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 || !q.busySince.IsZero() {
		return false
	}
	q.busySince = time.Now()
	return true
}

// next empties the queue. If that gives nothing, the worker must end.
func (q *queue) next() []queued {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting
	q.waiting, q.bytes, q.busySince = nil, 0, time.Now()
	if len(batch) == 0 {
		q.busySince = time.Time{}
	}
	wait.Wake(q.emptied)
	return batch
}

// take reports whether a request is the parker's, and if so sees that it is answered.
func (p *pipe) take(ctx context.Context, e protocol.Envelope, frame protocol.RawFrame) bool {
	if !park.MayTake(e.Code, frame.Header(), frame.Body()) {
		return false
	}
	r := queued{envelope: e, raw: slices.Clone(frame)} // The reader reuses the frame's bytes.
	decoded, err := r.raw.Decode()
	if err != nil {
		// A broker might read it all the same, and one without timers would deliver it early.
		p.refuse(e, protocol.CodeIllegalMessage, "the request may have a delay, but it is "+err.Error())
		return true
	}
	if r.request = p.g.opts.Parker.Take(decoded); r.request == nil {
		return false
	}
	if !p.enqueue(ctx, r) {
		p.g.counters.shed.note(func() {
			p.g.opts.Logger.Warn("the gateway refused delayed sends that came faster than Redis stored them", "client", p.client.remote)
		})
		p.refuse(e, protocol.CodeNotAvailable, "too many delayed sends are waiting for Redis; try again")
	}
	return true
}

// enqueue waits for room while the parker makes progress, which slows a client that sends in a
// burst. It does not wait for a parker that has stalled, since plain frames wait behind this one.
func (p *pipe) enqueue(ctx context.Context, r queued) bool {
	if !p.g.parked.TryAcquire(r.cost()) {
		return false
	}
	for {
		added, busyFor := p.queue.add(r)
		if added {
			return true
		}
		p.startWorker(ctx)
		if busyFor >= stalledAfter || ctx.Err() != nil {
			p.g.parked.Release(r.cost())
			return false
		}
		wait.SleepUnless(ctx, stalledAfter-busyFor, p.queue.emptied)
	}
}

// startWorker starts a goroutine that lasts until the queue is empty, unless there is one.
func (p *pipe) startWorker(ctx context.Context) {
	if p.queue.claim() {
		p.queue.worker.Go(func() {
			for batch := p.queue.next(); len(batch) > 0; batch = p.queue.next() {
				p.answer(ctx, batch)
			}
		})
	}
}

// answer writes the parker's answers to the client, and the requests that it declines to the broker.
func (p *pipe) answer(ctx context.Context, batch []queued) {
	requests, cost := make([]*park.Request, len(batch)), int64(0)
	for i, r := range batch {
		requests[i] = r.request
		cost += r.cost()
	}

	const usualAnswerBytes = 384
	responses, answers := make([]byte, 0, len(batch)*usualAnswerBytes), 0
	// A write that fails closes its connection, and so ends the pipe.
	for i, response := range p.g.opts.Parker.Answer(ctx, p.peer, requests) {
		if response == nil {
			p.g.counters.passed.Add(1)
			_ = p.broker.write(batch[i].raw)
		} else if batch[i].envelope.WantsResponse() {
			responses = appendResponse(responses, batch[i].envelope, response)
			answers++
		}
	}
	p.g.parked.Release(cost) // before a slow client can hold it up
	_ = p.client.out.write(responses)
	p.ledger.settle(answers)
}
