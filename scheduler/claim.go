package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// What a claim reserves follows the size of the one before, between these bounds. A larger message gets what it needs.
const (
	minClaimBytes = 256 << 10
	maxClaimBytes = 2 << 20
)

// keyedPatience is how long, in a backlog, a claim waits for a full batch of
// keyed messages before it. The next messages are likely to have the same keys,
// and moving them aside until those are free would double Redis's work.
const keyedPatience = 100 * time.Millisecond

// permission is all that one claim needs: memory, a turn, and the consent of the topic's health.
type permission struct {
	reservation reservation
	admission   admission
	endTurn     func()
}

// serve claims a batch of a topic and starts to send it, or else notes in the agenda what the topic waits for.
func (p *poller) serve(ctx context.Context, e *entry, now time.Time) error {
	granted, ok := p.ask(e, now)
	if !ok {
		return nil
	}
	batch, err := p.claim(ctx, e, granted)
	var claimed holding
	if err == nil {
		claimed = holdingOf(batch.Messages)
	}
	p.budget.exchange(granted.reservation, claimed)
	p.health.spend(granted.admission, claimed.mix(), time.Now())
	p.wakeBlocked()

	if err != nil || claimed.messages == 0 {
		granted.endTurn()
	} else {
		p.launch(ctx, e, batch, now, granted.endTurn)
	}
	if err == nil {
		e.follow(granted.admission.Mix, claimed.load, now)
	}
	p.agenda.place(e, p.store.Now())
	return err
}

// ask gathers a permission. Without one, the entry is blocked or put off.
func (p *poller) ask(e *entry, now time.Time) (_ permission, ok bool) {
	granted := permission{endTurn: func() {}}
	ready := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	granted.reservation, ok = p.budget.reserve(demand{
		account: e.account, capacity: p.sender.Capacity(e.topic), isFailing: p.health.isFailing(e.topic),
		bytes: e.claimBytes, leastBytes: e.next.UnfitBytes, wantsRetries: ready(e.next.Retry),
	})
	wanted := redisstore.Mix{Retries: granted.reservation.retries.messages}
	if ready(e.next.Untried) {
		wanted.Untried = granted.reservation.messages
	}
	ok = ok && wanted != (redisstore.Mix{})
	if ok && e.backlogged {
		granted.endTurn, ok = p.turns.take(e.topic)
	}
	if !ok {
		p.budget.exchange(granted.reservation, holding{})
		p.agenda.blocked[e] = true
		return permission{}, false
	}

	granted.admission = p.health.admit(e.account, wanted, &e.tickets, time.Now())
	if granted.admission.askAgainAt.IsZero() {
		e.notBefore = time.Time{}
		return granted, true
	}
	// In whole milliseconds, as due times are, so that many topics wake together.
	e.notBefore = now.Add(time.Until(granted.admission.askAgainAt) + time.Millisecond).Truncate(time.Millisecond)
	// The other kind of message may be let through as soon as it is due.
	for _, at := range []time.Time{e.next.Untried, e.next.Retry} {
		if at.After(now) {
			e.notBefore = earlier(e.notBefore, at)
		}
	}
	granted.endTurn()
	p.budget.exchange(granted.reservation, holding{})
	p.agenda.place(e, now)
	return permission{}, false
}

func (p *poller) claim(ctx context.Context, e *entry, granted permission) (*redisstore.Batch, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	mix := granted.admission.Mix
	batch, next, err := p.lease.Claim(ctx, redisstore.ClaimRequest{
		Topic: e.topic, Mix: &mix, MaxMessages: min(granted.reservation.messages, granted.admission.most),
		MaxBytes: granted.reservation.bytes, StrictBytes: true,
	})
	if err == nil {
		e.next = next
	}
	return batch, err
}

// follow prepares the entry's next claim by what its last one took.
func (e *entry) follow(allowed redisstore.Mix, claimed load, now time.Time) {
	e.lastClaim, e.backlogged = time.Now(), claimed.fillsAClaim()
	// Sizes are claimed rounded up to a power of two, and the next batch may be larger.
	e.claimBytes = min(max(4*claimed.bytes, minClaimBytes), maxClaimBytes)
	if e.next.UnfitBytes > 0 {
		e.claimBytes = max(maxClaimBytes, e.next.UnfitBytes)
	}
	// A retry stays behind an untried message that was due before it. While that may not go, asking again at once would spin.
	if claimed.messages == 0 && e.next.UnfitBytes == 0 && allowed.Untried == 0 && !e.next.Untried.IsZero() && e.next.Untried.Before(now) {
		e.notBefore = now.Add(firstProbeWait)
	}
}

func (p *poller) launch(ctx context.Context, e *entry, batch *redisstore.Batch, claimedAt time.Time, endTurn func()) {
	// A node that was frozen past its lease starts no send when it wakes.
	startBy := earlier(time.Now().Add(startWithin), p.leaseEnds)
	f := newFlight(p, e.account, batch, claimedAt)
	if len(batch.Messages) == redisstore.MaxClaimMessages && slices.ContainsFunc(batch.Messages, hasOrderKey) {
		e.ahead = f
	}
	p.work.Go(func() {
		defer endTurn()
		f.run(ctx, startBy)
	})
}

func hasOrderKey(d message.Delivery) bool { return d.OrderKey != "" }
