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
	// lockLifetime is how long a broker keeps a queue's lock that is not renewed.
	lockLifetime = time.Minute
	// warnOfVanishedFor is how long the status warns of a broker that has left. It may be gone for good.
	warnOfVanishedFor = time.Hour
	// maxDeparted bounds the former members whose locks a take-over frees.
	maxDeparted = 64
)

// membership is what a started consumer knows of its group.
type membership struct {
	nameServers []string
	startedAt   time.Time
	members     []string
	// departedAt has the members that left so recently that they may still hold locks.
	departedAt map[string]time.Time
	// vanishedAt has the brokers that left a route while this member read from them.
	vanishedAt          map[brokerTopic]time.Time
	unsaved             map[mqgroup.Queue]unsaved
	joinErr, balanceErr error
}

// brokerTopic is one broker's queues of one topic.
type brokerTopic struct{ topic, broker string }

// unsaved is progress that couldn't be saved when a queue was released, because its broker was down:
// the last offset that was saved, and the one that had been reached.
type unsaved struct{ saved, watermark int64 }

func (c *Consumer) isRouted(h brokerTopic) bool {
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

// isConfirmed reports whether a broker has listed this member in the group recently.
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
	if progress.watermark > progress.saved {
		c.group.unsaved[q] = progress
	} else {
		delete(c.group.unsaved, q)
	}
}

// resumeFrom returns where this member had got to, unless anyone has moved the saved offset since.
func (c *Consumer) resumeFrom(q mqgroup.Queue, saved int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if progress, ok := c.group.unsaved[q]; ok && progress.saved == saved {
		return progress.watermark
	}
	return saved
}
