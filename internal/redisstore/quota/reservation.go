package quota

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// Reservation is quota set aside for one call's messages of one topic.
type Reservation struct {
	Topic string
	// Granted may be fewer than were asked for. Refusal then says why.
	Granted int
	Refusal error
	// Stored is for the caller to count the messages that it has added.
	Stored int

	wanted, taken int
	// usage is nil if the topic has no limit.
	usage *usage
}

// Take uses the reservation for one more message, and reports whether that was granted.
func (r *Reservation) Take() bool {
	r.taken++
	return r.taken <= r.Granted
}

// Reservations are sorted by topic. Most submits have one message, and a map would be a tenth of their cost.
type Reservations []Reservation

func (all Reservations) search(topic string) (int, bool) {
	return slices.BinarySearchFunc(all, topic, func(r Reservation, topic string) int { return strings.Compare(r.Topic, topic) })
}

// Of returns the reservation of a topic that has one.
func (all Reservations) Of(topic string) *Reservation {
	i, _ := all.search(topic)
	return &all[i]
}

// Reserve sets quota aside for the records at some indexes. The caller must pass the result to Release.
func (t *Tracker) Reserve(ctx context.Context, records []*record.Record, indexes []int) (all Reservations) {
	for _, i := range indexes {
		at, found := all.search(records[i].Topic)
		if !found {
			all = slices.Insert(all, at, Reservation{Topic: records[i].Topic})
		}
		all[at].wanted++
	}
	// In one order, so that two batches can't each wait for quota that the other holds.
	for i := range all {
		t.grant(ctx, &all[i])
	}
	return all
}

func (t *Tracker) grant(ctx context.Context, r *Reservation) {
	asked := time.Now()
	u := t.usageOf(ctx, r.Topic)
	if u == nil {
		r.Refusal = fmt.Errorf("%w: %d topics have messages, and %q would be one more; "+
			"use one of those, or have max-topics raised", message.ErrQuota, t.maxTopics, r.Topic)
		return
	}
	limit := t.quotaOf(r.Topic).MaxWaiting
	if limit == 0 {
		r.Granted = r.wanted
		return
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	fits := func() bool { return u.waiting+u.reserved+r.wanted <= limit }
	// A refusal rests on a fresh count, since deliveries and cancels free quota unseen.
	// It also waits for the open reservations, which may end up storing nothing.
	for unsure := asked.Sub(u.countedAt) >= recountEvery || !fits(); unsure; {
		t.mu.Unlock()
		counted := t.recount(ctx, r.Topic, u)
		t.mu.Lock()
		unsure = counted && u.mayOvercount && !fits() && t.awaitRelease(ctx, u, asked.Add(recountEvery)) && !fits()
	}
	r.usage, r.Granted = u, max(0, min(r.wanted, limit-u.waiting-u.reserved))
	u.reserved += r.Granted
	u.mayOvercount = u.mayOvercount || r.Granted > 0
	if r.Granted < r.wanted {
		r.Refusal = fmt.Errorf("%w: the topic %q may have %d messages waiting; "+
			"wait for some to be delivered, cancel some, or have its max-waiting raised", message.ErrQuota, r.Topic, limit)
	}
}

// awaitRelease lets go of the lock until a reservation of the topic has ended. It reports false if its time runs out.
func (t *Tracker) awaitRelease(ctx context.Context, u *usage, until time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if u.reserved > 0 {
		if u.released == nil {
			u.released = make(chan struct{})
		}
		released := u.released
		t.mu.Unlock()
		defer t.mu.Lock()
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Release ends reservations, and counts what was stored under them.
func (t *Tracker) Release(all Reservations) {
	for _, r := range all {
		u := r.usage
		if u == nil {
			continue
		}
		t.mu.Lock()
		u.reserved -= r.Granted
		u.waiting += r.Stored
		u.stored += r.Stored
		if u.released != nil {
			close(u.released)
			u.released = nil
		}
		t.mu.Unlock()
	}
}
