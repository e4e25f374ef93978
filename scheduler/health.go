package scheduler

import (
	"math/bits"
	"sync"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// outageAfter is how many messages in a row must fail before a topic or a destination is only probed.
	outageAfter = 10
	// holdAfter is how many messages in a row must be told to come back later before their whole topic waits too.
	// If most of its messages were getting through, it takes outageAfter.
	holdAfter = 3
	// pacedFor is how long after it met an overload a topic keeps to its destination's pace.
	pacedFor = time.Minute
	// resetEvery bounds how often one topic's recovery has all others of its destination probed.
	resetEvery = 10 * time.Second
	// maxHealthTopics bounds what is remembered. Forgetting a topic costs it a
	// few more failures before it is only probed, and can bury nothing.
	maxHealthTopics = 20_000
)

// The bursts of the two pacers. That of untried messages gets past some hundred keys that are always turned away.
const (
	untriedBurst = 256
	retryBurst   = 16
)

// health remembers how a node's recent sends went, for each topic and each destination.
type health struct {
	log *troubleLog
	// recovered is called, with the lock held, when a topic may send again. The empty name stands for any topic.
	recovered func(topic string)

	mu           sync.Mutex
	topics       map[string]*topicHealth
	destinations map[string]*destinationHealth
}

// byKind has a value for messages that have had no attempt, and one for those that have. They are
// judged apart, or the retries of a few hopeless messages would hold up the healthy ones.
type byKind[T any] struct {
	untried, retries T
}

type destinationHealth struct {
	failuresInARow, unreachableInARow int
	// outages counts the topics that are only probed.
	outages int
	// gate spaces the probes of all topics while the destination is unreachable.
	gate gate
	// nextProbeAt is the last time given to a failing topic's probe, and resetAt when all those times were called off.
	nextProbeAt, resetAt time.Time
	pacers               byKind[pacer]
}

func (d *destinationHealth) isUnreachable() bool { return d.unreachableInARow >= outageAfter }

type topicHealth struct {
	failuresInARow, postponedInARow int
	// outage is nil unless the topic is only probed.
	outage *outage
	// heldUntil is when the destination said to come back.
	heldUntil time.Time
	// lastSuccess is when the latest accepted send was claimed.
	lastSuccess time.Time
	// independent says that another topic of the destination was failing then, so the two don't share a fate.
	independent bool
	endpoints   map[string]*neighbours
	overload    byKind[overload]
}

type outage struct {
	since time.Time
	gates byKind[gate]
	// down says that the latest failure had nothing to do with its message.
	down bool
}

// overload tells whether a topic's messages of one kind are among those that an overloaded destination turns away.
type overload struct {
	answers
	pacedUntil time.Time
}

// neighbours is how a topic's messages fare at one broker or URL.
type neighbours struct {
	// lastSuccess is when the latest accepted send was claimed.
	lastSuccess time.Time
	// Each has a bit for each of the latest 32 first attempts. So a message counts once, however often it is retried.
	accepted, failed uint32
}

func (n *neighbours) add(accepted bool, firstAttempts int) {
	n.accepted, n.failed = n.accepted<<firstAttempts, n.failed<<firstAttempts
	if latest := uint32(1)<<firstAttempts - 1; accepted {
		n.accepted |= latest
	} else {
		n.failed |= latest
	}
}

func (n *neighbours) mostGetThrough() bool {
	return bits.OnesCount32(n.accepted) > bits.OnesCount32(n.failed)
}

func newHealth(log *troubleLog, recovered func(topic string)) *health {
	return &health{log: log, recovered: recovered, topics: map[string]*topicHealth{}, destinations: map[string]*destinationHealth{}}
}

func (h *health) neighbours(topic, endpoint string) neighbours {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[topic]; t != nil && t.endpoints[endpoint] != nil {
		return *t.endpoints[endpoint]
	}
	return neighbours{}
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
	account
	outcome message.Outcome
	count   byKind[int]
	// claimedAt is by Redis's clock, as a message's last attempt is. endedAt, like all waits here, is by the node's.
	claimedAt, endedAt time.Time
}

func (h *health) record(a attempts) {
	if a.outcome.Verdict == message.Skipped {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t, d := h.of(a.account)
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
		endpoint = &neighbours{}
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
	if d.unreachableInARow += a.count.untried + a.count.retries; !was && d.isUnreachable() {
		d.gate = gate{}
		h.log.destinationUnreachable(a.outcome.Err)
	}
}

func (h *health) reached(d *destinationHealth, endpoint string) {
	if d.isUnreachable() {
		h.log.destinationReached(endpoint)
		h.recovered("")
	}
	d.unreachableInARow = 0
}

func (h *health) succeeded(t *topicHealth, d *destinationHealth, a attempts) {
	t.failuresInARow, t.postponedInARow, d.failuresInARow = 0, 0, 0
	t.lastSuccess = later(t.lastSuccess, a.claimedAt)
	if !t.heldUntil.IsZero() { // The destination meant only some keys.
		t.heldUntil = time.Time{}
		h.recovered(a.topic)
	}
	if t.outage == nil {
		t.independent = d.outages > 0
		return
	}
	t.outage, d.outages = nil, d.outages-1
	t.independent = d.outages > 0
	h.log.topicRecovered(a.topic)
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
	// A retry may be poison, which must delay nobody.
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
		h.log.topicFailing(a.topic, a.outcome.Err)
	}
	if t.outage != nil {
		t.outage.down = a.outcome.Down
	}
}

func (o *overload) record(p *pacer, count int, a attempts) {
	accepted, overloaded := 0, 0
	switch {
	case a.outcome.Verdict == message.Accepted:
		accepted = count
	case a.outcome.Overloaded:
		overloaded = count
	}
	if accepted+overloaded == 0 {
		return
	}
	o.add(accepted, overloaded, a.endedAt)
	if a.endedAt.Before(o.pacedUntil) {
		p.add(accepted, overloaded, a.endedAt)
	}
	if overloaded > 0 && o.showOverload() {
		// The pace starts from what the topic had accepted before it was paced.
		p.fade(a.endedAt)
		p.accepted, p.overloaded = max(p.accepted, o.accepted), max(p.overloaded, o.overloaded)
		o.pacedUntil = a.endedAt.Add(pacedFor)
	}
}

func (h *health) of(a account) (*topicHealth, *destinationHealth) {
	if h.topics[a.topic] == nil {
		if len(h.topics) >= maxHealthTopics {
			clear(h.topics)
			clear(h.destinations)
		}
		h.topics[a.topic] = &topicHealth{endpoints: map[string]*neighbours{}}
	}
	if h.destinations[a.destination] == nil {
		h.destinations[a.destination] = &destinationHealth{pacers: byKind[pacer]{pacer{burst: untriedBurst}, pacer{burst: retryBurst}}}
	}
	return h.topics[a.topic], h.destinations[a.destination]
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
