package scheduler

import (
	"container/heap"
	"container/list"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

// lateAfter is how overdue a topic may be and still count as on time in [runQueue.pop].
const lateAfter = time.Second

// topicState is what a poller knows of one topic in its shard.
type topicState struct {
	topicKey
	next redisstore.Next
	// notBefore puts off the next claim until a probe or a pacer allows it.
	notBefore time.Time
	tickets   tickets
	// lastClaim is when a claim last set next. It is by the node's clock, and the other times by Redis's.
	lastClaim time.Time
	// claimBytes is the memory to reserve for the next claim.
	claimBytes int
	// ahead is the batch that the next claim waits for, if any.
	ahead *inFlight
	// backlogged says that the last claim was full, so the next needs a backlog slot.
	backlogged bool

	// The topic's position in the lists of its [runQueue].
	wakeAt          time.Time
	heapIndex       int
	inReady, onTime *list.Element
}

// readyAt returns when the topic is next worth a claim, or the zero time.
func (e *topicState) readyAt() time.Time {
	at := notBefore(earlier(e.next.Untried, e.next.Retry), e.notBefore)
	if e.ahead == nil || e.ahead.settled.Load() {
		e.ahead = nil
		return at
	}
	return notBefore(at, e.ahead.claimedAt.Add(keyedBatchWait))
}

// notBefore returns the later of two times, except that never stays never.
func notBefore(t, limit time.Time) time.Time {
	if !t.IsZero() && t.Before(limit) {
		return limit
	}
	return t
}

// runQueue says which of a shard's topics to claim next, at a cost that hardly
// grows with their number. A topic is in at most one of sleeping, ready and blocked.
type runQueue struct {
	topics map[string]*topicState
	// sleeping has the topics whose time has not come.
	sleeping timeHeap
	// ready has the ready ones, in order of arrival. onTime has those of them that aren't late.
	ready, onTime list.List
	onTimeTurn    bool
	// blocked has those that are due, but lack memory, capacity or a backlog slot.
	blocked map[*topicState]bool
}

func newRunQueue() *runQueue {
	return &runQueue{topics: map[string]*topicState{}, blocked: map[*topicState]bool{}}
}

// place puts a topic in the right list after its times have changed. One that has nothing
// due within the horizon is forgotten.
func (a *runQueue) place(e *topicState, now time.Time) {
	if e.inReady != nil || a.blocked[e] {
		return
	}
	if !e.wakeAt.IsZero() {
		heap.Remove(&a.sleeping, e.heapIndex)
	}
	due, at := earlier(e.next.Untried, e.next.Retry), e.readyAt()
	switch {
	case due.IsZero() || due.Sub(now) > horizon:
		delete(a.topics, e.topic)
	case at.After(now):
		e.wakeAt = at
		heap.Push(&a.sleeping, e)
	default:
		a.enqueue(e, now)
	}
}

func (a *runQueue) enqueue(e *topicState, now time.Time) {
	e.inReady = a.ready.PushBack(e)
	if due := e.next.Untried; e.notBefore.IsZero() && !due.After(now) && now.Sub(due) < lateAfter {
		e.onTime = a.onTime.PushBack(e)
	}
}

// pop returns the topic to claim next, or nil if none is ready. Ready topics are served
// round robin, but every second turn goes to the newest one that is on time. So a topic
// that keeps up doesn't wait behind thousands that fell due together.
func (a *runQueue) pop(now time.Time) *topicState {
	for len(a.sleeping) > 0 && !a.sleeping[0].wakeAt.After(now) {
		e := a.sleeping[0]
		heap.Pop(&a.sleeping)
		a.enqueue(e, now)
	}
	next := a.ready.Front()
	a.onTimeTurn = !a.onTimeTurn
	if a.onTimeTurn && a.onTime.Len() > 0 {
		next = a.onTime.Back()
	}
	if next == nil {
		return nil
	}
	e, _ := next.Value.(*topicState)
	a.ready.Remove(e.inReady)
	if e.onTime != nil {
		a.onTime.Remove(e.onTime)
	}
	e.inReady, e.onTime = nil, nil
	return e
}

func (a *runQueue) unblock(now time.Time) {
	for e := range a.blocked {
		a.enqueue(e, now)
	}
	clear(a.blocked)
}

// wakeAt returns when the first sleeping topic is ready, or the zero time.
func (a *runQueue) wakeAt() time.Time {
	if len(a.sleeping) == 0 {
		return time.Time{}
	}
	return a.sleeping[0].wakeAt
}

// timeHeap is a [heap.Interface] with the topic that wakes first on top.
type timeHeap []*topicState

func (h *timeHeap) Len() int           { return len(*h) }
func (h *timeHeap) Less(i, j int) bool { return (*h)[i].wakeAt.Before((*h)[j].wakeAt) }

func (h *timeHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].heapIndex, s[j].heapIndex = i, j
}

func (h *timeHeap) Push(x any) {
	e, _ := x.(*topicState)
	e.heapIndex, *h = len(*h), append(*h, e)
}

func (h *timeHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.wakeAt = nil, (*h)[:last], time.Time{}
	return e
}
