package scheduler

import (
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// outageAfter is how many messages in a row must fail before it counts as an outage.
	outageAfter = 10
	// holdAfter is how many messages in a row must get a Retry-After before their whole
	// topic waits too. If most of its messages were getting through, it takes outageAfter.
	holdAfter = 3
	// pacedFor is how long a topic stays paced after its destination last turned it away.
	pacedFor = time.Minute
	// resetEvery bounds how often one topic's recovery triggers a probe of its destination's others.
	resetEvery = 10 * time.Second
	// maxHealthTopics bounds what is remembered. Forgetting a topic costs it a
	// few more failures before its outage is noticed, and can make no dead letter.
	maxHealthTopics = 20_000
)

// The bursts of a destination's two pacers. The first is large so that untried messages
// get past a few hundred order keys that are always turned away.
const (
	untriedBurst = 256
	retryBurst   = 16
)

// health is a node's circuit breaker. It records how recent sends went for each topic and
// destination. In an outage it allows only probes, until one is accepted; while a
// destination says that it is overloaded, it paces the sends.
type health struct {
	log *slog.Logger
	// recovered is called, with the lock held, when a topic may send again. The empty name stands for any topic.
	recovered func(topic string)

	mu           sync.Mutex
	topics       map[string]*topicHealth
	destinations map[string]*destinationHealth
}

// byAttempt has a value for messages that have had no attempt, and one for those that have. They are
// judged apart, or the retries of a few hopeless messages would hold up the healthy ones.
type byAttempt[T any] struct {
	untried, retries T
}

type destinationHealth struct {
	failuresInARow, unreachableInARow int
	// outages counts its topics that are in an outage.
	outages int
	// gate spaces the probes of all topics while the destination is unreachable.
	gate gate
	// nextProbeAt is the latest time that was booked for a failing topic's probe. Bookings
	// made before resetAt are void.
	nextProbeAt, resetAt time.Time
	pacers               byAttempt[pacer]
}

func (d *destinationHealth) isUnreachable() bool { return d.unreachableInARow >= outageAfter }

type topicHealth struct {
	failuresInARow, postponedInARow int
	// outage is nil while the topic is healthy.
	outage *outage
	// heldUntil is the end of a Retry-After that holds the whole topic.
	heldUntil time.Time
	// lastSuccess is when the latest accepted send was claimed.
	lastSuccess time.Time
	// independent says that this topic worked while another of its destination was failing.
	independent bool
	endpoints   map[string]*endpointStats
	overload    byAttempt[overload]
}

type outage struct {
	since time.Time
	gates byAttempt[gate]
	// down says that the latest failure would have hit any message, so one probe stands for all.
	down bool
}

func newHealth(log *slog.Logger, recovered func(topic string)) *health {
	return &health{log: log, recovered: recovered, topics: map[string]*topicHealth{}, destinations: map[string]*destinationHealth{}}
}

func (h *health) endpointStats(topic, endpoint string) endpointStats {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[topic]; t != nil && t.endpoints[endpoint] != nil {
		return *t.endpoints[endpoint]
	}
	return endpointStats{}
}

// isFailing reports whether the topic's latest first attempt failed.
func (h *health) isFailing(topic string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[topic]
	return t != nil && t.failuresInARow > 0
}

// attempts are some messages of one batch that had the same outcome.
type attempts struct {
	topicKey
	outcome message.Outcome
	count   byAttempt[int]
	// claimedAt is by Redis's clock, as a message's last attempt is. endedAt, like all waits here, is by the node's.
	claimedAt, endedAt time.Time
}

func (h *health) record(a attempts) {
	if a.outcome.Verdict == message.Skipped {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t, d := h.of(a.topicKey)
	if a.outcome.Unreachable {
		h.unreachable(d, a)
		return
	}
	h.reached(d, a.outcome.Endpoint)
	if a.outcome.Verdict == message.Refused {
		return
	}
	endpoint := t.endpoints[a.outcome.Endpoint]
	if endpoint == nil {
		endpoint = &endpointStats{}
		t.endpoints[a.outcome.Endpoint] = endpoint
	}
	endpoint.add(a.outcome.Verdict == message.Accepted, a.count.untried)
	t.overload.untried.record(&d.pacers.untried, a.count.untried, a)
	t.overload.retries.record(&d.pacers.retries, a.count.retries, a)
	if a.outcome.Verdict == message.Accepted {
		endpoint.lastSuccess = later(endpoint.lastSuccess, a.claimedAt)
		h.succeeded(t, d, a)
	} else {
		h.failed(t, d, a)
	}
}

func (h *health) unreachable(d *destinationHealth, a attempts) {
	was := d.isUnreachable()
	d.unreachableInARow += a.count.untried + a.count.retries
	if !was && d.isUnreachable() {
		d.gate = gate{}
		h.log.Warn("a destination can't be reached; its topics wait until a probe gets through", "error", a.outcome.Err)
	}
}

func (h *health) reached(d *destinationHealth, endpoint string) {
	if d.isUnreachable() {
		h.log.Info("a destination can be reached again", "endpoint", endpoint)
		h.recovered("")
	}
	d.unreachableInARow = 0
}

func (h *health) succeeded(t *topicHealth, d *destinationHealth, a attempts) {
	t.failuresInARow, t.postponedInARow, d.failuresInARow = 0, 0, 0
	t.lastSuccess = later(t.lastSuccess, a.claimedAt)
	if !t.heldUntil.IsZero() { // The Retry-After was meant for some keys only.
		t.heldUntil = time.Time{}
		h.recovered(a.topic)
	}
	if t.outage == nil {
		t.independent = d.outages > 0
		return
	}
	t.outage, d.outages = nil, d.outages-1
	t.independent = d.outages > 0
	h.log.Info("a topic is delivering again", "topic", a.topic)
	h.recovered(a.topic)
	// What ended this topic's outage may well have ended the others'.
	if a.endedAt.Sub(d.resetAt) >= resetEvery {
		d.resetAt, d.nextProbeAt = a.endedAt, time.Time{}
		h.recovered("")
	}
}

func (h *health) failed(t *topicHealth, d *destinationHealth, a attempts) {
	// A request that timed out says nothing new if a later one has been accepted meanwhile.
	if a.outcome.Partial || a.claimedAt.Before(t.lastSuccess) {
		return
	}
	// A failed retry may be a poison message, which must not start an outage for the rest.
	count := a.count.untried
	if a.outcome.Down {
		count += a.count.retries
	}
	if count == 0 {
		return
	}
	if a.outcome.RetryAfter > 0 {
		t.postponedInARow += count
		if t.postponedInARow >= outageAfter || t.postponedInARow >= holdAfter && !t.endpoints[a.outcome.Endpoint].mostGetThrough() {
			t.heldUntil = later(t.heldUntil, a.endedAt.Add(min(retryAfter(a.outcome), probeEachWithin)))
		}
	}
	t.failuresInARow, d.failuresInARow = t.failuresInARow+count, d.failuresInARow+count
	if t.outage == nil && max(t.failuresInARow, d.failuresInARow) >= outageAfter {
		t.outage, d.outages = &outage{since: a.endedAt}, d.outages+1
		h.log.Warn("a topic keeps failing; it is only probed until a send gets through", "topic", a.topic, "error", a.outcome.Err)
	}
	if t.outage != nil {
		t.outage.down = a.outcome.Down
	}
}

// of returns the records of a topic and its destination, and creates them if need be.
func (h *health) of(a topicKey) (*topicHealth, *destinationHealth) {
	if h.topics[a.topic] == nil {
		if len(h.topics) >= maxHealthTopics {
			clear(h.topics)
			clear(h.destinations)
		}
		h.topics[a.topic] = &topicHealth{endpoints: map[string]*endpointStats{}}
	}
	if h.destinations[a.destination] == nil {
		h.destinations[a.destination] = &destinationHealth{pacers: byAttempt[pacer]{pacer{burst: untriedBurst}, pacer{burst: retryBurst}}}
	}
	return h.topics[a.topic], h.destinations[a.destination]
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
