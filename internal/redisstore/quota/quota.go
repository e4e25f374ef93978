// Package quota bounds how many topics a namespace has, and how much each may store. No shard
// knows those totals alone, so each node keeps an estimate, and counts again about once a second.
package quota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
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

// usage is what is known of one topic.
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
