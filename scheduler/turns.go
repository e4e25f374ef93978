package scheduler

import (
	"sync"
	"time"
)

const (
	// backlogTurns is how many full batches of one topic a node has under way.
	// A few keep Redis and the broker busy. More would only queue up there,
	// ahead of other topics' messages.
	backlogTurns = 6
	// turnLength ends the turn of a batch that is slow, so that it holds up no other.
	turnLength = 100 * time.Millisecond
)

// turns paces the shards that have a backlog of the same topic.
type turns struct {
	// freed is called when a turn has ended.
	freed func()

	mu    sync.Mutex
	taken map[string]int
}

// take starts a turn if one is free. It lasts until end is called, or for turnLength.
func (t *turns) take(topic string) (end func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken[topic] >= backlogTurns {
		return nil, false
	}
	t.taken[topic]++
	lapse := time.AfterFunc(turnLength, func() { t.give(topic) })
	return func() {
		if lapse.Stop() {
			t.give(topic)
		}
	}, true
}

func (t *turns) give(topic string) {
	t.mu.Lock()
	if t.taken[topic]--; t.taken[topic] == 0 {
		delete(t.taken, topic)
	}
	t.mu.Unlock()
	t.freed()
}
