package relay

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

const (
	// mergePatience is how long the other queues wait for one that has messages and hands over none.
	mergePatience = 3 * time.Second
	// mergePoll is how often they look at its saved offset meanwhile.
	mergePoll = 100 * time.Millisecond
)

// position orders the messages of all queues: by store time, and within a millisecond by the broker's log.
type position struct{ storedMs, logOffset int64 }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.storedMs, other.storedMs), cmp.Compare(p.logOffset, other.logOffset))
}

func (req *request) position() position {
	return position{req.source.StoreTimestamp, req.source.CommitLogOffset}
}

// merger applies the requests of all queues in the order in which they were stored. Producers
// spread their sends over the queues, so a message, its cancel and the next use of its id are
// usually in three. Each queue's handler leaves its batch here, and they take turns to apply a
// round: the earliest requests in hand, up to where some queue may have an unread earlier one.
type merger struct {
	inbox   string
	brokers *mqgroup.Client
	// apply finishes each request, or leaves it to wait.
	apply func(context.Context, []*request)

	// turn is held to apply a round, and guards ties.
	turn    chan struct{}
	ties    ties
	changed chan struct{}

	mu     sync.Mutex
	queues map[mqgroup.Queue]*mergeQueue
}

type mergeQueue struct {
	// inHand are the requests that wait for a round. Closing released gives the batch back to its handler.
	inHand   []*request
	released chan struct{}
	// nextOffset is that of the first message that is neither applied nor in hand, and last is the position before it.
	nextOffset int64
	last       position
	// absent is set while no round waits for the queue, because it has not answered or made progress.
	absent bool
}

func newMerger(inbox string, brokers *mqgroup.Client, apply func(context.Context, []*request)) *merger {
	return &merger{
		inbox: inbox, brokers: brokers, apply: apply,
		turn: make(chan struct{}, 1), changed: make(chan struct{}, 1), queues: map[mqgroup.Queue]*mergeQueue{},
	}
}

// run applies one queue's batch. It stops short at a request that must wait, or when ctx ends.
func (m *merger) run(ctx context.Context, batch []*request) {
	name := *batch[0].source.Queue
	defer func() { m.set(name, after(batch, countDone(batch))) }()
	if !slices.ContainsFunc(batch, (*request).dependsOnOrder) {
		m.apply(ctx, batch)
		return
	}
	q, released := after(batch, len(batch)), make(chan struct{})
	q.inHand, q.released = batch, released
	m.set(name, q)
	for {
		select {
		case <-released:
			return
		case m.turn <- struct{}{}:
			select {
			case <-released:
			default:
				m.applyRound(ctx)
			}
			<-m.turn
		}
	}
}

// after is a queue that has got through so many requests of a batch.
func after(batch []*request, count int) mergeQueue {
	if count == 0 {
		return mergeQueue{nextOffset: batch[0].source.QueueOffset}
	}
	return mergeQueue{nextOffset: batch[count-1].source.QueueOffset + 1, last: batch[count-1].position()}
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

// applyRound releases the batches that it finishes. If a request must wait it releases them all, since the rest come after it.
func (m *merger) applyRound(ctx context.Context) {
	round := m.awaitRound(ctx)
	for _, req := range round {
		m.ties.note(req)
	}
	m.apply(ctx, round)
	failure := ctx.Err()
	if done := countDone(round); done < len(round) {
		failure = round[done].err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.queues {
		if q.released == nil || failure == nil && len(q.inHand) > 0 {
			continue
		}
		putOff(q.inHand, failure)
		close(q.released)
		if q.released = nil; failure != nil {
			*q = mergeQueue{}
		}
	}
}

// awaitRound returns nothing only if ctx ends.
func (m *merger) awaitRound(ctx context.Context) []*request {
	// Whatever was stored before the latest request in hand is within the ends that are asked for next.
	latest := m.latest()
	ends := m.askEnds(ctx)
	giveUp, poll := time.After(mergePatience), time.Tick(mergePoll)
	for {
		round, awaited := m.take(latest, ends)
		if len(round) > 0 {
			return round
		}
		select {
		case <-m.changed:
		case <-poll:
			m.skipSaved(ctx, awaited)
		case <-giveUp:
			m.mu.Lock()
			for _, name := range awaited {
				m.queue(name).absent = len(m.queue(name).inHand) == 0
			}
			m.mu.Unlock()
			giveUp = time.After(mergePatience)
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *merger) latest() (latest position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.queues {
		for _, req := range q.inHand {
			if req.position().compare(latest) > 0 {
				latest = req.position()
			}
		}
	}
	return latest
}

// askEnds asks all queues at once, so that a silent broker costs one timeout.
func (m *merger) askEnds(ctx context.Context) map[mqgroup.Queue]int64 {
	if len(m.brokers.Queues(m.inbox)) == 0 {
		_ = m.brokers.Route(ctx, m.inbox) // The member has just found the route, and reports an outage.
	}
	ends := map[mqgroup.Queue]int64{}
	var asking sync.WaitGroup
	m.mu.Lock()
	for _, name := range m.brokers.Queues(m.inbox) {
		if q := m.queue(*name); !q.absent {
			asking.Go(func() {
				end, err := m.brokers.EndOffset(ctx, *name)
				m.mu.Lock()
				defer m.mu.Unlock()
				ends[*name], q.absent = end, err != nil && ctx.Err() == nil
			})
		}
	}
	m.mu.Unlock()
	asking.Wait()
	return ends
}

// take removes the next round from the batches in hand. It also returns the queues that it is limited by.
func (m *merger) take(limit position, ends map[mqgroup.Queue]int64) (round []*request, awaited []mqgroup.Queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var inHand []*mergeQueue
	latest := limit
	for name, q := range m.queues {
		if len(q.inHand) > 0 {
			inHand = append(inHand, q)
		}
		if !q.absent && q.nextOffset < ends[name] && q.last.compare(latest) < 0 {
			if awaited = append(awaited, name); q.last.compare(limit) < 0 {
				limit = q.last
			}
		}
	}
	for len(inHand) > 0 && len(round) < message.MaxBatchMessages {
		q := slices.MinFunc(inHand, func(a, b *mergeQueue) int { return a.inHand[0].position().compare(b.inHand[0].position()) })
		if q.inHand[0].position().compare(limit) > 0 {
			break
		}
		if round, q.inHand = append(round, q.inHand[0]), q.inHand[1:]; len(q.inHand) == 0 {
			inHand = slices.DeleteFunc(inHand, func(other *mergeQueue) bool { return other == q })
		}
	}
	return round, awaited
}

// skipSaved learns of messages that no handler here gets: another node has relayed them, or they can't be decoded.
func (m *merger) skipSaved(ctx context.Context, names []mqgroup.Queue) {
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
