package scheduler

import (
	"container/heap"
	"container/list"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

// lateAfter is how long after its first message fell due a topic loses its claim to an early turn.
const lateAfter = time.Second

// entry is what a poller knows of one topic in its shard.
type entry struct {
	account
	next redisstore.Next
	// notBefore puts off the next claim, for a probe's or a pacer's time.
	notBefore time.Time
	tickets   tickets
	// lastClaim is when Redis last told all of next, by the node's clock. The other times are by Redis's.
	lastClaim time.Time
	// claimBytes is the memory to reserve for the next claim.
	claimBytes int
	// ahead is the batch that the next claim waits for, if any.
	ahead *flight
	// backlogged says that the last claim was full, so the next needs a turn.
	backlogged bool

	// Its place in an [agenda]: see there.
	wakeAt         time.Time
	heapIndex      int
	inLine, onTime *list.Element
}

// readyAt returns when the topic is next worth a claim, or the zero time.
func (e *entry) readyAt() time.Time {
	at := notBefore(earlier(e.next.Untried, e.next.Retry), e.notBefore)
	if e.ahead == nil || e.ahead.landed.Load() {
		e.ahead = nil
		return at
	}
	return notBefore(at, e.ahead.claimedAt.Add(keyedPatience))
}

// notBefore returns the later of two times, except that never stays never.
func notBefore(t, limit time.Time) time.Time {
	if !t.IsZero() && t.Before(limit) {
		return limit
	}
	return t
}

// agenda says which of a shard's topics to claim next, at a cost that hardly
// grows with their number. An entry is in at most one of sleeping, line and blocked.
type agenda struct {
	entries map[string]*entry
	// sleeping has the entries whose time has not come.
	sleeping timeHeap
	// line has those that wait for their turn, and onTime those of them that are not late yet.
	line, onTime list.List
	onTimeTurn   bool
	// blocked has those that found no room.
	blocked map[*entry]bool
}

func newAgenda() *agenda {
	return &agenda{entries: map[string]*entry{}, blocked: map[*entry]bool{}}
}

// place files an entry by its time, after that may have changed. One with nothing within the horizon is forgotten.
func (a *agenda) place(e *entry, now time.Time) {
	if e.inLine != nil || a.blocked[e] {
		return
	}
	if !e.wakeAt.IsZero() {
		heap.Remove(&a.sleeping, e.heapIndex)
	}
	due, at := earlier(e.next.Untried, e.next.Retry), e.readyAt()
	switch {
	case due.IsZero() || due.Sub(now) > horizon:
		delete(a.entries, e.topic)
	case at.After(now):
		e.wakeAt = at
		heap.Push(&a.sleeping, e)
	default:
		a.enqueue(e, now)
	}
}

func (a *agenda) enqueue(e *entry, now time.Time) {
	e.inLine = a.line.PushBack(e)
	if due := e.next.Untried; e.notBefore.IsZero() && !due.After(now) && now.Sub(due) < lateAfter {
		e.onTime = a.onTime.PushBack(e)
	}
}

// pop returns the entry whose turn it is, or nil if none is ready. The line is
// served in order, but every second turn goes to the last to join it on time. So a
// topic that keeps up doesn't wait behind thousands that fell due together.
func (a *agenda) pop(now time.Time) *entry {
	for len(a.sleeping) > 0 && !a.sleeping[0].wakeAt.After(now) {
		e := a.sleeping[0]
		heap.Pop(&a.sleeping)
		a.enqueue(e, now)
	}
	next := a.line.Front()
	if a.onTimeTurn = !a.onTimeTurn; a.onTimeTurn && a.onTime.Len() > 0 {
		next = a.onTime.Back()
	}
	if next == nil {
		return nil
	}
	e, _ := next.Value.(*entry)
	a.line.Remove(e.inLine)
	if e.onTime != nil {
		a.onTime.Remove(e.onTime)
	}
	e.inLine, e.onTime = nil, nil
	return e
}

// unblock lets the entries that found no room look again.
func (a *agenda) unblock(now time.Time) {
	for e := range a.blocked {
		a.enqueue(e, now)
	}
	clear(a.blocked)
}

// wakeAt returns when the first sleeping entry is ready, or the zero time.
func (a *agenda) wakeAt() time.Time {
	if len(a.sleeping) == 0 {
		return time.Time{}
	}
	return a.sleeping[0].wakeAt
}

// timeHeap is a [heap.Interface] with the entry that wakes first on top.
type timeHeap []*entry

func (h *timeHeap) Len() int           { return len(*h) }
func (h *timeHeap) Less(i, j int) bool { return (*h)[i].wakeAt.Before((*h)[j].wakeAt) }

func (h *timeHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].heapIndex, s[j].heapIndex = i, j
}

func (h *timeHeap) Push(x any) {
	e, _ := x.(*entry)
	e.heapIndex, *h = len(*h), append(*h, e)
}

func (h *timeHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.wakeAt = nil, (*h)[:last], time.Time{}
	return e
}
