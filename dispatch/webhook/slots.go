package webhook

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// A sixteenth of the slots is kept for topics with nothing in flight.
	reserveDivisor = 16
	// A quarter of them is kept for topics with no request that hangs.
	healthyDivisor = 4
	// A topic may hold up to this many times as many slots as it leaves free.
	holdRatio = 4
)

// A request counts as hanging once it has taken minHangTime, and also hangFactor times as long as
// the last accepted one. So a receiver that is slow for every message is sent no more at once.
const (
	minHangTime = 500 * time.Millisecond
	hangFactor  = 4
)

// slots is a semaphore that bounds the requests in flight, and shares them among topics. Of 64
// slots, one busy topic gets 48, a second 10, a third 2, and four more one each.
//
// Up to maxHanging requests that hang give their slots back and run on, so that they don't hold up
// other messages. Topics with such a request may use only half of maxHanging. The other half is for
// topics whose first request has yet to hang.
type slots struct {
	count, maxHanging int

	mu            sync.Mutex
	free, hanging int
	// latency is how long the most recently started of the accepted requests took.
	latency      time.Duration
	latencyStart time.Time
	// lastHang is when a hanging request last gave its slot back.
	lastHang time.Time
	// topics has those that have a request in flight or wait for a slot.
	topics map[string]*usage
	issued uint64
}

type usage struct {
	held, hanging int
	waiting       []*ticket
}

// ticket is one request's place in the queue for a slot, and then the slot itself.
type ticket struct {
	slots   *slots
	topic   string
	number  uint64
	granted chan struct{}

	grantedAt time.Time
	// watch is set while the ticket holds a slot that it may give back by hanging.
	watch *time.Timer
	hangs bool
}

func newSlots(count, maxHanging int) *slots {
	return &slots{count: count, maxHanging: maxHanging, free: count, topics: make(map[string]*usage)}
}

// capacity is how many slots the topic could take now, less those it waits for.
func (s *slots) capacity(topic string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if use, ok := s.topics[topic]; ok {
		return max(s.allowance(use)-len(use.waiting), 0)
	}
	return s.allowance(&usage{})
}

// allowance is how many more slots a topic could take.
func (s *slots) allowance(of *usage) int {
	if of.hanging > 0 {
		inFlight := s.hanging + s.count - s.free
		return min(fairPart(s.free-s.count/healthyDivisor, of.held), fairPart(s.maxHanging/2-inFlight, of.hanging+of.held))
	}
	more := fairPart(s.free-max(s.count/reserveDivisor, 1), of.held)
	if of.held == 0 && s.free > 0 {
		return max(more, 1)
	}
	return more
}

// fairPart is how many of the spare slots a topic may add to those that it holds. It may take one
// more while held < holdRatio*spare, and each that it takes narrows that gap by holdRatio+1.
func fairPart(spare, held int) int {
	return max(holdRatio*spare-held+holdRatio, 0) / (holdRatio + 1)
}

// request joins the topic's queue. The ticket must be released, granted or not.
func (s *slots) request(topic string) *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issued++
	t := &ticket{slots: s, topic: topic, number: s.issued, granted: make(chan struct{})}
	if s.topics[topic] == nil {
		s.topics[topic] = new(usage)
	}
	s.topics[topic].waiting = append(s.topics[topic].waiting, t)
	s.grant()
	return t
}

// grant hands out slots for as long as a waiting topic may take one.
func (s *slots) grant() {
	for s.free > 0 {
		var next *usage
		for _, use := range s.topics {
			if len(use.waiting) > 0 && (next == nil || use.before(next)) && s.allowance(use) > 0 {
				next = use
			}
		}
		if next == nil {
			return
		}
		t := next.waiting[0]
		next.waiting = next.waiting[1:]
		next.held++
		s.free--
		t.grantedAt = time.Now()
		if s.maxHanging > 0 {
			t.watch = time.AfterFunc(minHangTime, t.checkHanging)
		}
		close(t.granted)
	}
}

// before puts first the topic that has fewer requests in flight, or else has waited longer.
func (u *usage) before(other *usage) bool {
	if ours, theirs := u.held+u.hanging, other.held+other.hanging; ours != theirs {
		return ours < theirs
	}
	return u.waiting[0].number < other.waiting[0].number
}

// checkHanging gives the slot back if its request hangs, and else looks again later.
func (t *ticket) checkHanging() {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	// A slow topic can set the latency so high that nothing counts as hanging. So while no slot is
	// free, one is given back now and then all the same, for a topic that has none.
	isNeeded := s.free == 0 && time.Since(s.lastHang) >= minHangTime/2
	switch {
	case t.watch == nil:
	case time.Since(t.grantedAt) < hangFactor*s.latency && !isNeeded, s.hanging == s.maxHanging:
		t.watch.Reset(minHangTime / 2)
	default:
		use := s.topics[t.topic]
		t.watch, t.hangs, s.lastHang = nil, true, time.Now()
		use.held, use.hanging = use.held-1, use.hanging+1
		s.free, s.hanging = s.free+1, s.hanging+1
		s.grant()
	}
}

// wait reports whether a request may start: the slot is granted, and ctx has not ended.
func (t *ticket) wait(ctx context.Context) bool {
	select {
	case <-t.granted:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// release gives up the slot, or the place in the queue. accepted is the request's outcome.
func (t *ticket) release(accepted bool) {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	if accepted && !t.grantedAt.Before(s.latencyStart) {
		s.latency, s.latencyStart = time.Since(t.grantedAt), t.grantedAt
	}
	if t.watch != nil {
		t.watch.Stop()
		t.watch = nil
	}
	use := s.topics[t.topic]
	switch {
	case t.hangs:
		use.hanging, s.hanging = use.hanging-1, s.hanging-1
	case t.grantedAt.IsZero():
		use.waiting = slices.DeleteFunc(use.waiting, func(other *ticket) bool { return other == t })
	default:
		use.held, s.free = use.held-1, s.free+1
	}
	if use.held+use.hanging+len(use.waiting) == 0 {
		delete(s.topics, t.topic)
	}
	s.grant()
}
