package consumerdelay

import (
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

const (
	// confirmedFor is how long a member goes on when no broker lists it. After
	// that it stops, because others may have taken its queues.
	confirmedFor = 15 * time.Second
	// lockLifetime is a broker's.
	lockLifetime = time.Minute
	// warnOfVanishedFor is how long a broker is missed. It may have been removed for good.
	warnOfVanishedFor = time.Hour
	// maxDeparted bounds the former members whose locks a claim frees.
	maxDeparted = 64
)

// membership is what a started consumer knows of its group.
type membership struct {
	nameServers []string
	startedAt   time.Time
	members     []string
	// departedAt has the members that have left too lately for their locks to have run out.
	departedAt map[string]time.Time
	// vanishedAt has the brokers that left a route while this member read from them.
	vanishedAt          map[holding]time.Time
	unsaved             map[mqgroup.Queue]unsaved
	joinErr, balanceErr error
}

// holding is a broker's part of a topic.
type holding struct{ topic, broker string }

// unsaved is how far this member had got in a queue that it gave up while the broker was away.
type unsaved struct{ saved, floor int64 }

func (c *Consumer) isRouted(h holding) bool {
	return slices.ContainsFunc(c.brokers.Queues(h.topic), func(q *mqgroup.Queue) bool { return q.BrokerName == h.broker })
}

func (m *membership) update(members []string) {
	for _, id := range m.members {
		if len(m.departedAt) < maxDeparted && !slices.Contains(members, id) {
			m.departedAt[id] = time.Now()
		}
	}
	maps.DeleteFunc(m.departedAt, func(id string, at time.Time) bool {
		return slices.Contains(members, id) || time.Since(at) > lockLifetime
	})
	m.members = members
}

func (c *Consumer) isConfirmed() bool {
	at := c.confirmedAt.Load()
	return at != nil && time.Since(*at) < confirmedFor
}

func (c *Consumer) departed() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.group.departedAt))
}

func (c *Consumer) noteUnsaved(q mqgroup.Queue, progress unsaved) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group.unsaved[q] = progress; progress.floor <= progress.saved {
		delete(c.group.unsaved, q)
	}
}

// resumeFrom goes on from where this member had got, unless anyone has moved the saved offset since.
func (c *Consumer) resumeFrom(q mqgroup.Queue, saved int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if progress, ok := c.group.unsaved[q]; ok && progress.saved == saved {
		return progress.floor
	}
	return saved
}
