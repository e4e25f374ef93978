package relay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

const (
	// mergeTimeout is how long the other queues wait for one that has messages and hands over none.
	mergeTimeout = 3 * time.Second
	// mergePoll is how often they look at its saved offset meanwhile.
	mergePoll = 100 * time.Millisecond
)

// merger applies the requests of all queues in the order in which they were stored. Producers spread their
// sends, so a message, its cancel and the next use of its id are usually in three different queues. Each
// queue's handler leaves its batch here, and the handlers take turns to apply a round: the earliest waiting
// requests, up to where some queue may have an earlier one still unread.
type merger struct {
	inbox   string
	brokers *mqgroup.Client
	// apply gives each request its outcome, or leaves it pending.
	apply func(context.Context, []*request)

	// applying is a lock, held to apply a round. It is a channel so that a select can wait for it.
	applying chan struct{}
	changed  chan struct{}

	mu     sync.Mutex
	queues map[mqgroup.Queue]*mergeQueue
}

type mergeQueue struct {
	// waiting are the requests that no round has taken yet. Closing released lets their handler return.
	waiting  []*request
	released chan struct{}
	// nextOffset is that of the first message that the merger has not been given, and last is the
	// stamp of the one before it.
	nextOffset int64
	last       stamp
	// ignored is set while no round waits for the queue, because it has not answered or made progress.
	ignored bool
}

func newMerger(inbox string, brokers *mqgroup.Client, apply func(context.Context, []*request)) *merger {
	return &merger{
		inbox: inbox, brokers: brokers, apply: apply,
		applying: make(chan struct{}, 1), changed: make(chan struct{}, 1), queues: map[mqgroup.Queue]*mergeQueue{},
	}
}

// run applies one queue's batch. It stops at a request that stays pending, or when ctx ends.
func (m *merger) run(ctx context.Context, batch []*request) {
	name := *batch[0].source.Queue
	defer func() { m.set(name, progressAfter(batch, countDone(batch))) }()
	if !slices.ContainsFunc(batch, (*request).dependsOnOrder) {
		m.apply(ctx, batch)
		return
	}
	q, released := progressAfter(batch, len(batch)), make(chan struct{})
	q.waiting, q.released = batch, released
	m.set(name, q)
	for {
		select {
		case <-released:
			return
		case m.applying <- struct{}{}:
			select {
			case <-released:
			default:
				m.applyRound(ctx)
			}
			<-m.applying
		}
	}
}

// progressAfter returns the state of a queue whose first count requests of a batch are dealt with.
func progressAfter(batch []*request, count int) mergeQueue {
	if count == 0 {
		return mergeQueue{nextOffset: batch[0].source.QueueOffset}
	}
	return mergeQueue{nextOffset: batch[count-1].source.QueueOffset + 1, last: batch[count-1].stamp}
}

func (m *merger) set(name mqgroup.Queue, q mergeQueue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*m.queue(name) = q
	wait.Wake(m.changed)
}

// queue needs m.mu.
func (m *merger) queue(name mqgroup.Queue) *mergeQueue {
	if m.queues[name] == nil {
		m.queues[name] = &mergeQueue{}
	}
	return m.queues[name]
}

// applyRound applies one round, and releases the batches that it finishes. If a request stays pending it
// releases them all, since the rest come after that one.
func (m *merger) applyRound(ctx context.Context) {
	round := m.awaitRound(ctx)
	m.apply(ctx, round)
	failure := ctx.Err()
	if done := countDone(round); done < len(round) {
		failure = round[done].err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.queues {
		if q.released == nil || failure == nil && len(q.waiting) > 0 {
			continue
		}
		failPending(q.waiting, failure)
		close(q.released)
		q.released = nil
		if failure != nil {
			*q = mergeQueue{}
		}
	}
}

// awaitRound waits until some requests are known to be the earliest. It returns none only if ctx ends.
func (m *merger) awaitRound(ctx context.Context) []*request {
	// Whatever was stored before the latest waiting request is below the end offsets that are read next.
	latest := m.latest()
	ends := m.endOffsets(ctx)
	giveUp, poll := time.After(mergeTimeout), time.Tick(mergePoll)
	for {
		round, awaited := m.takeRound(latest, ends)
		if len(round) > 0 {
			return round
		}
		select {
		case <-m.changed:
		case <-poll:
			m.skipToSavedOffsets(ctx, awaited)
		case <-giveUp:
			m.mu.Lock()
			for _, name := range awaited {
				m.queue(name).ignored = len(m.queue(name).waiting) == 0
			}
			m.mu.Unlock()
			giveUp = time.After(mergeTimeout)
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *merger) latest() (latest stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.queues {
		for _, req := range q.waiting {
			if req.stamp.Compare(latest) > 0 {
				latest = req.stamp
			}
		}
	}
	return latest
}

// endOffsets asks about all queues at once, so that a silent broker costs one timeout.
func (m *merger) endOffsets(ctx context.Context) map[mqgroup.Queue]int64 {
	if len(m.brokers.Queues(m.inbox)) == 0 {
		_ = m.brokers.Route(ctx, m.inbox) // The consumer has just found the route, and logs any outage.
	}
	ends := map[mqgroup.Queue]int64{}
	var asking sync.WaitGroup
	m.mu.Lock()
	for _, name := range m.brokers.Queues(m.inbox) {
		if q := m.queue(*name); !q.ignored {
			asking.Go(func() {
				end, err := m.brokers.EndOffset(ctx, *name)
				m.mu.Lock()
				defer m.mu.Unlock()
				ends[*name], q.ignored = end, err != nil && ctx.Err() == nil
			})
		}
	}
	m.mu.Unlock()
	asking.Wait()
	return ends
}

// takeRound removes the next round from the waiting requests, none of them past limit. It also returns
// the queues that may have an earlier request still unread.
func (m *merger) takeRound(limit stamp, ends map[mqgroup.Queue]int64) (round []*request, awaited []mqgroup.Queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var waiting []*mergeQueue
	latest := limit
	for name, q := range m.queues {
		if len(q.waiting) > 0 {
			waiting = append(waiting, q)
		}
		if !q.ignored && q.nextOffset < ends[name] && q.last.Compare(latest) < 0 {
			awaited = append(awaited, name)
			if q.last.Compare(limit) < 0 {
				limit = q.last
			}
		}
	}
	for len(waiting) > 0 && len(round) < message.MaxBatchMessages {
		q := slices.MinFunc(waiting, func(a, b *mergeQueue) int { return a.waiting[0].stamp.Compare(b.waiting[0].stamp) })
		if q.waiting[0].stamp.Compare(limit) > 0 {
			break
		}
		round, q.waiting = append(round, q.waiting[0]), q.waiting[1:]
		if len(q.waiting) == 0 {
			waiting = slices.DeleteFunc(waiting, func(other *mergeQueue) bool { return other == q })
		}
	}
	return round, awaited
}

// skipToSavedOffsets stops the wait for messages that no handler here will get: another node has relayed
// them, or they can't be decoded.
func (m *merger) skipToSavedOffsets(ctx context.Context, names []mqgroup.Queue) {
	var asking sync.WaitGroup
	for _, name := range names {
		asking.Go(func() {
			saved, _, _ := m.brokers.SavedOffset(ctx, name, false) // It is 0 after a failure.
			m.mu.Lock()
			defer m.mu.Unlock()
			m.queue(name).nextOffset = max(m.queue(name).nextOffset, saved)
		})
	}
	asking.Wait()
}
