// Package quota bounds how many topics a namespace has, and how much each may store. No shard
// knows those totals alone, so each node keeps an estimate, and counts again about once a second.
package quota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

// recountEvery is how old a count may be that lets a message in, and how long a recount may take.
const recountEvery = time.Second

// Quota bounds what one topic may store. A zero field sets no bound.
type Quota struct {
	// MaxWaiting is how many scheduled messages it may have. Each store counts
	// for itself between recounts, so several can pass it by a second's submits.
	MaxWaiting int
	// MaxDelay is how far ahead a message may be due.
	MaxDelay time.Duration
}

// Tracker holds one node's estimates. It is safe for concurrent use.
type Tracker struct {
	ns        *namespace.Client
	quotaOf   func(topic string) Quota
	maxTopics int
	refreshes singleflight.Group

	mu sync.Mutex
	// topics had a live message at listedAt, or were let in since.
	topics   map[string]*usage
	listedAt time.Time
}

type usage struct {
	// waiting is the count at countedAt, plus what this node has stored since.
	waiting   int
	countedAt time.Time
	// reserved is the sum of the open reservations, and stored is all that this node has ever added.
	reserved, stored int
	// mayOvercount is set if messages arrived during the last count or since, and so may be counted twice.
	mayOvercount bool
	// released, if set, is closed when the next reservation ends.
	released chan struct{}
}

// NewTracker returns a tracker. With a nil quotaOf, only the number of topics is bounded.
func NewTracker(ns *namespace.Client, maxTopics int, quotaOf func(topic string) Quota) *Tracker {
	if quotaOf == nil {
		quotaOf = func(string) Quota { return Quota{} }
	}
	return &Tracker{ns: ns, quotaOf: quotaOf, maxTopics: maxTopics, topics: map[string]*usage{}}
}

// CheckDelay refuses a due time beyond the topic's quota.
func (t *Tracker) CheckDelay(topic string, due message.Due) error {
	limit := t.quotaOf(topic).MaxDelay
	field := "delay"
	delay, _ := due.Delay()
	if at, ok := due.Time(); ok && limit > 0 {
		field, delay = "at", at.Sub(t.ns.Now())
	}
	if limit == 0 || delay <= limit {
		return nil
	}
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(
		"the topic %q takes a delay of %s at most; use a nearer time, or have its max-delay raised", topic, spelling.Duration(limit))}
}

// usageOf returns nil for a new topic that would be one too many.
func (t *Tracker) usageOf(ctx context.Context, topic string) *usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.topics[topic] == nil && time.Since(t.listedAt) >= recountEvery {
		t.mu.Unlock()
		t.relist(ctx)
		t.mu.Lock()
	}
	if t.topics[topic] == nil && len(t.topics) < t.maxTopics {
		t.topics[topic] = &usage{}
	}
	return t.topics[topic]
}

// refresh shares one read of Redis among all who need it now, and reports whether it
// worked. If not, the old figures stand, so that a quota makes no outage worse.
func (t *Tracker) refresh(ctx context.Context, name string, read func(context.Context) error) bool {
	_, err, _ := t.refreshes.Do(name, func() (any, error) {
		if slices.ContainsFunc(t.ns.Shards, func(sh *keys.Shard) bool { return sh.DownErr() != nil }) {
			return nil, connect.ErrUnavailable
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recountEvery)
		defer cancel()
		return nil, read(ctx)
	})
	return err == nil
}

func (t *Tracker) recount(ctx context.Context, topic string, u *usage) bool {
	return t.refresh(ctx, topic, func(ctx context.Context) error {
		ops := make([]*script.Op, len(t.ns.Shards))
		for i, sh := range t.ns.Shards {
			ops[i] = t.ns.CountOp(sh, topic)
		}
		t.mu.Lock()
		storedBefore := u.stored
		t.mu.Unlock()
		err := t.ns.CoalesceAll(ctx, ops)
		t.mu.Lock()
		defer t.mu.Unlock()
		u.countedAt = time.Now()
		if err != nil {
			return err
		}
		// The count may have missed what was stored meanwhile.
		u.waiting = u.stored - storedBefore
		u.mayOvercount = u.waiting+u.reserved > 0
		for _, op := range ops {
			u.waiting += namespace.Counts(op.Answer).Scheduled
		}
		return nil
	})
}

func (t *Tracker) relist(ctx context.Context) {
	t.refresh(ctx, "", func(ctx context.Context) error {
		byShard, err := t.ns.Topics(ctx)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.listedAt = time.Now()
		if err != nil {
			return err
		}
		live := map[string]*usage{}
		for _, topic := range slices.Concat(byShard...) {
			if live[topic] == nil {
				live[topic] = cmp.Or(t.topics[topic], &usage{})
			}
		}
		t.topics = live
		return nil
	})
}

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
	// Topics are reserved in sorted order, so that two batches can't each wait for quota that the other holds.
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
