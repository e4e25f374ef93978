package webhook

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// One slot in reserveDivisor is only for topics with nothing in flight.
	reserveDivisor = 16
	// One in healthyDivisor is only for topics with nothing that hangs.
	healthyDivisor = 4
	// A topic may hold up to greed times as many slots as it leaves free.
	greed = 4
)

// A request hangs once it has taken both minPatience, and patienceFactor times as
// long as the last that was accepted. So a receiver that is merely slow gets no more at once.
const (
	minPatience    = 500 * time.Millisecond
	patienceFactor = 4
)

// slots bounds the requests in flight, and shares them among topics. Of 64
// slots, one busy topic gets 48, a second 10, a third 2, and four more one each.
//
// If maxHanging allows, a request that hangs gives its slot back and runs on.
// Topics that have one stop at half of maxHanging, which leaves the rest for
// topics that have yet to show whether they hang.
type slots struct {
	count, maxHanging int

	mu            sync.Mutex
	free, hanging int
	// latency is that of the last request that was accepted and not overtaken, and latencyOf when that one started.
	latency   time.Duration
	latencyOf time.Time
	// lastHang is when a slot was last given back.
	lastHang time.Time
	// topics has those that have a request in flight or wait for a slot.
	topics map[string]*share
	issued uint64
}

// share is one topic's use of the slots.
type share struct {
	held, hanging int
	waiting       []*ticket
}

// ticket is a place in the line for a slot, and then the slot.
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
	return &slots{count: count, maxHanging: maxHanging, free: count, topics: make(map[string]*share)}
}

// capacity is how many slots the topic could take now, less those it waits for.
func (s *slots) capacity(topic string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if share, ok := s.topics[topic]; ok {
		return max(s.allowance(share)-len(share.waiting), 0)
	}
	return s.allowance(&share{})
}

// allowance is how many more slots a topic could take.
func (s *slots) allowance(of *share) int {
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

// fairPart is how many of what is spare someone who holds some may take. It may take
// one more while held < greed*spare, and each that it takes narrows that gap by greed+1.
func fairPart(spare, held int) int {
	return max(greed*spare-held+greed, 0) / (greed + 1)
}

// request joins the topic's line. The ticket must be released, granted or not.
func (s *slots) request(topic string) *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issued++
	t := &ticket{slots: s, topic: topic, number: s.issued, granted: make(chan struct{})}
	if s.topics[topic] == nil {
		s.topics[topic] = new(share)
	}
	s.topics[topic].waiting = append(s.topics[topic].waiting, t)
	s.grant()
	return t
}

// grant hands out slots for as long as a waiting topic may take one.
func (s *slots) grant() {
	for s.free > 0 {
		var next *share
		for _, share := range s.topics {
			if len(share.waiting) > 0 && (next == nil || share.before(next)) && s.allowance(share) > 0 {
				next = share
			}
		}
		if next == nil {
			return
		}
		t := next.waiting[0]
		next.waiting = next.waiting[1:]
		next.held++
		s.free--
		if t.grantedAt = time.Now(); s.maxHanging > 0 {
			t.watch = time.AfterFunc(minPatience, t.check)
		}
		close(t.granted)
	}
}

// before puts first the topic that has fewer requests in flight, or else has waited longer.
func (s *share) before(other *share) bool {
	if ours, theirs := s.held+s.hanging, other.held+other.hanging; ours != theirs {
		return ours < theirs
	}
	return s.waiting[0].number < other.waiting[0].number
}

// check gives the slot back if its request hangs, and else looks again later.
func (t *ticket) check() {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	// The latency may be another topic's. So with no slot free, one comes back now and then, for a topic that has none.
	isNeeded := s.free == 0 && time.Since(s.lastHang) >= minPatience/2
	switch {
	case t.watch == nil:
	case time.Since(t.grantedAt) < patienceFactor*s.latency && !isNeeded, s.hanging == s.maxHanging:
		t.watch.Reset(minPatience / 2)
	default:
		share := s.topics[t.topic]
		t.watch, t.hangs, s.lastHang = nil, true, time.Now()
		share.held, share.hanging = share.held-1, share.hanging+1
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

// release gives up the slot, or the place in the line, and says whether the receiver accepted a request in it.
func (t *ticket) release(accepted bool) {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	if accepted && !t.grantedAt.Before(s.latencyOf) {
		s.latency, s.latencyOf = time.Since(t.grantedAt), t.grantedAt
	}
	if t.watch != nil {
		t.watch.Stop()
		t.watch = nil
	}
	share := s.topics[t.topic]
	switch {
	case t.hangs:
		share.hanging, s.hanging = share.hanging-1, s.hanging-1
	case t.grantedAt.IsZero():
		share.waiting = slices.DeleteFunc(share.waiting, func(other *ticket) bool { return other == t })
	default:
		share.held, s.free = share.held-1, s.free+1
	}
	if share.held+share.hanging+len(share.waiting) == 0 {
		delete(s.topics, t.topic)
	}
	s.grant()
}
