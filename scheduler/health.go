package scheduler

import (
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// outageAfter is how many messages in a row must fail their first attempt
	// before their topic backs off. Retries don't count, so poison delays nobody.
	outageAfter = 10
	// maxHealthTopics bounds what is remembered. Forgetting a topic costs it a
	// few more failures before it backs off, and can bury nothing.
	maxHealthTopics = 10_000
)

// health remembers how each topic's recent sends went, across this node's shards.
type health struct {
	log *slog.Logger

	mu      sync.Mutex
	topics  map[string]*topicHealth
	outages uint64
}

// outage is a spell in which a topic backs off. The zero value is none.
type outage struct {
	number uint64
	// down says that the latest failure had nothing to do with its message.
	down bool
}

type topicHealth struct {
	failuresInARow int
	outage         outage
	// lastSuccess holds, by endpoint, when the latest accepted send was claimed.
	lastSuccess map[string]time.Time
}

func newHealth(log *slog.Logger) *health {
	return &health{log: log, topics: map[string]*topicHealth{}}
}

func (h *health) outage(topic string) outage {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[topic]; t != nil {
		return t.outage
	}
	return outage{}
}

func (h *health) lastSuccess(topic, endpoint string) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[topic]; t != nil {
		return t.lastSuccess[endpoint]
	}
	return time.Time{}
}

func (h *health) succeeded(topic, endpoint string, startedAt time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.of(topic)
	if t.outage.number != 0 {
		h.log.Info("a topic is delivering again", "topic", topic)
	}
	t.failuresInARow, t.outage = 0, outage{}
	if startedAt.After(t.lastSuccess[endpoint]) {
		t.lastSuccess[endpoint] = startedAt
	}
}

func (h *health) failed(topic string, firstAttempts int, outcome message.Outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.of(topic)
	if outcome.Partial {
		firstAttempts = 0
	}
	if t.failuresInARow += firstAttempts; t.failuresInARow >= outageAfter && t.outage.number == 0 {
		h.outages++
		t.outage.number = h.outages
		h.log.Warn("a topic keeps failing; it is only probed until a send gets through", "topic", topic, "error", outcome.Err)
	}
	t.outage.down = outcome.Down
}

func (h *health) of(topic string) *topicHealth {
	t := h.topics[topic]
	if t == nil {
		if len(h.topics) >= maxHealthTopics {
			clear(h.topics)
		}
		t = &topicHealth{lastSuccess: map[string]time.Time{}}
		h.topics[topic] = t
	}
	return t
}
