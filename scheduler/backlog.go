package scheduler

import (
	"sync"
	"time"
)

const (
	// maxBacklogBatches is how many full batches of one topic a node has under way.
	// A few keep Redis and the broker busy. More would only queue up there,
	// ahead of other topics' messages.
	maxBacklogBatches = 6
	// maxSlotTime frees the slot of a batch that is slow, so that it holds up no other.
	maxSlotTime = 100 * time.Millisecond
)

// backlogSlots is a semaphore for each topic. A poller whose last claim was full needs a slot
// of it for the next.
type backlogSlots struct {
	// freed is called when a slot has been freed.
	freed func()

	mu    sync.Mutex
	taken map[string]int
}

// take takes a slot if one is free. It is held until end is called, or for maxSlotTime.
func (t *backlogSlots) take(topic string) (end func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken[topic] >= maxBacklogBatches {
		return nil, false
	}
	t.taken[topic]++
	lapse := time.AfterFunc(maxSlotTime, func() { t.give(topic) })
	return func() {
		if lapse.Stop() {
			t.give(topic)
		}
	}, true
}

func (t *backlogSlots) give(topic string) {
	t.mu.Lock()
	t.taken[topic]--
	if t.taken[topic] == 0 {
		delete(t.taken, topic)
	}
	t.mu.Unlock()
	t.freed()
}
