package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// The memory reserved for a claim follows the size of the topic's last one, within these
// bounds. A single message that is larger gets what it needs.
const (
	minClaimBytes = 256 << 10
	maxClaimBytes = 2 << 20
)

// keyedBatchWait is how long a claim waits for the previous batch to settle, if that was
// full and had order keys. The next messages are likely to have the same keys, and
// parking them in their key queues meanwhile would double Redis's work.
const keyedBatchWait = 100 * time.Millisecond

// grant is all that one claim needs: memory, a backlog slot, and an allowance from the circuit breaker.
type grant struct {
	reservation reservation
	allowance   allowance
	freeSlot    func()
}

// serve claims a batch of a topic and starts to send it, or else puts the topic back to wait.
func (p *poller) serve(ctx context.Context, e *topicState, now time.Time) error {
	granted, ok := p.requestGrant(e, now)
	if !ok {
		return nil
	}
	batch, err := p.claim(ctx, e, granted)
	var claimed charge
	if err == nil {
		claimed = chargeOf(batch.Messages)
	}
	p.budget.exchange(granted.reservation, claimed)
	p.health.spend(granted.allowance, claimed.mix(), time.Now())
	p.wakeBlocked()

	if err != nil || claimed.messages == 0 {
		granted.freeSlot()
	} else {
		p.launch(ctx, e, batch, now, granted.freeSlot)
	}
	if err == nil {
		e.planNextClaim(granted.allowance.Mix, claimed.load, now)
	}
	p.runQueue.place(e, p.store.Now())
	return err
}

// requestGrant collects what a claim needs. If memory, capacity or a slot is lacking, it marks the
// topic as blocked. If the topic's health says no, it puts the topic to sleep.
func (p *poller) requestGrant(e *topicState, now time.Time) (_ grant, ok bool) {
	granted := grant{freeSlot: func() {}}
	ready := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	granted.reservation, ok = p.budget.reserve(demand{
		topicKey: e.topicKey, capacity: p.sender.Capacity(e.topic), isFailing: p.health.isFailing(e.topic),
		bytes: e.claimBytes, leastBytes: e.next.UnfitBytes, wantsRetries: ready(e.next.Retry),
	})
	wanted := redisstore.Mix{Retries: granted.reservation.retries.messages}
	if ready(e.next.Untried) {
		wanted.Untried = granted.reservation.messages
	}
	ok = ok && wanted != (redisstore.Mix{})
	if ok && e.backlogged {
		granted.freeSlot, ok = p.backlogSlots.take(e.topic)
	}
	if !ok {
		p.budget.exchange(granted.reservation, charge{})
		p.runQueue.blocked[e] = true
		return grant{}, false
	}

	granted.allowance = p.health.admit(e.topicKey, wanted, &e.tickets, time.Now())
	if granted.allowance.askAgainAt.IsZero() {
		e.notBefore = time.Time{}
		return granted, true
	}
	// In whole milliseconds, as due times are, so that many topics wake together.
	e.notBefore = now.Add(time.Until(granted.allowance.askAgainAt) + time.Millisecond).Truncate(time.Millisecond)
	// Untried messages and retries are judged apart, so one that falls due meanwhile may be allowed.
	for _, at := range []time.Time{e.next.Untried, e.next.Retry} {
		if at.After(now) {
			e.notBefore = earlier(e.notBefore, at)
		}
	}
	granted.freeSlot()
	p.budget.exchange(granted.reservation, charge{})
	p.runQueue.place(e, now)
	return grant{}, false
}

func (p *poller) claim(ctx context.Context, e *topicState, granted grant) (*redisstore.Batch, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	mix := granted.allowance.Mix
	batch, next, err := p.lease.Claim(ctx, redisstore.ClaimRequest{
		Topic: e.topic, Mix: &mix, MaxMessages: min(granted.reservation.messages, granted.allowance.most),
		MaxBytes: granted.reservation.bytes, StrictBytes: true,
	})
	if err == nil {
		e.next = next
	}
	return batch, err
}

// planNextClaim sizes and times the topic's next claim from what its last one took.
func (e *topicState) planNextClaim(allowed redisstore.Mix, claimed load, now time.Time) {
	e.lastClaim, e.backlogged = time.Now(), claimed.fillsAClaim()
	// The claim script rounds sizes up to a power of two, and the next batch may be larger.
	e.claimBytes = min(max(4*claimed.bytes, minClaimBytes), maxClaimBytes)
	if e.next.UnfitBytes > 0 {
		e.claimBytes = max(maxClaimBytes, e.next.UnfitBytes)
	}
	// A claim for retries stops at an untried message that was due earlier. While untried
	// messages aren't allowed, claiming again at once would spin.
	if claimed.messages == 0 && e.next.UnfitBytes == 0 && allowed.Untried == 0 && !e.next.Untried.IsZero() && e.next.Untried.Before(now) {
		e.notBefore = now.Add(firstProbeWait)
	}
}

// launch sends and settles a claimed batch in the background.
func (p *poller) launch(ctx context.Context, e *topicState, batch *redisstore.Batch, claimedAt time.Time, freeSlot func()) {
	// A node that was frozen past its lease starts no send when it wakes.
	startBy := earlier(time.Now().Add(startWithin), p.leaseEnds)
	f := newInFlight(p, e.topicKey, batch, claimedAt)
	if len(batch.Messages) == redisstore.MaxClaimMessages && slices.ContainsFunc(batch.Messages, hasOrderKey) {
		e.ahead = f
	}
	p.work.Go(func() {
		defer freeSlot()
		f.run(ctx, startBy)
	})
}

func hasOrderKey(d message.Delivery) bool { return d.OrderKey != "" }
