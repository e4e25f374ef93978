package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// A message with a queue and no order key takes its queue's key, and so its queue's shard. But a
// RocketMQ client retries by another queue, so its id must be unique across those shards. The
// records that one id has on a topic, under queues' keys or under none, are siblings. A new message
// is stored only if each sibling is a receipt that it has been compared with, and has ended by
// [intent.endedByMs]. So the first try's queue wins, and the next message chooses afresh.
//
// Where one script may read every shard, submit.lua checks that as it stores: see lib/siblings.lua.
//
// In a Cluster, two tries must first agree on a shard. bind.lua, on the id's shard, binds the id to
// a queue, and every try then submits under that queue, where submit.lua lets only one through. A
// binding only has to outlast the submits in flight, since a lookup finds whatever is older. A
// lookup asks every shard, though, so the producer's own id, which only a prompt retry repeats,
// goes without one.

// BindingLifetime is how long after its last try a Cluster recognises the retry, by another queue,
// of a message whose id is its source id.
const BindingLifetime = 2 * time.Minute

// maxQueuedPasses bounds the passes of a message whose siblings keep changing. Three are usual at most.
const maxQueuedPasses = 16

// maxLookupOps keeps the lookups of a batch, which on a Cluster are an op for each id and shard, well
// within what may wait for Redis.
const maxLookupOps = 8192

var errContended = fmt.Errorf("%w: other calls kept changing the message with this id; try again", ErrUnavailable)

// placement is what a submit knows of where a message that is ordered by its queue belongs.
type placement struct {
	// chosen is the queue that the caller gave.
	chosen message.Queue
	// atSibling is set while the record has a sibling's order key. Such a pass stores nothing: it
	// reads the sibling, and waits until that is durable.
	atSibling bool
	// wantsLookup is set if the next pass must start with a search for siblings.
	wantsLookup bool
	passes      int
}

// place gives each pending record that is ordered by its queue the order key for its next pass. It
// returns the messages that are still pending, and gives the others their results.
func (s *Store) place(ctx context.Context, b submission, pending []int) []int {
	var toLookUp, toBind []int
	for _, i := range pending {
		switch p := b.intents[i].placement; {
		case p == nil:
		case p.passes == maxQueuedPasses:
			b.results[i].Err = errContended
		default:
			p.passes++
			if p.wantsLookup {
				toLookUp = append(toLookUp, i)
			}
		}
	}
	s.lookUpSiblings(ctx, b, toLookUp)
	for _, i := range pending {
		if in := &b.intents[i]; !s.ns.SpansShards() && in.placement != nil && in.hasID && !in.placement.atSibling && b.results[i].Err == nil {
			toBind = append(toBind, i)
		}
	}
	s.bind(ctx, b, toBind)
	return b.withoutFailed(pending)
}

// withoutFailed drops the messages that have an error. If it is Redis's, the later messages of
// the same queue fail with it, since they would otherwise pass it.
func (b submission) withoutFailed(pending []int) []int {
	type queue struct {
		topic string
		message.Queue
	}
	var failed map[queue]error
	kept := pending[:0]
	for _, i := range pending {
		if p, result := b.intents[i].placement, &b.results[i]; p != nil && (result.Err != nil || failed != nil) {
			q := queue{b.records[i].Topic, p.chosen}
			result.Err = cmp.Or(result.Err, failed[q])
			if errors.Is(result.Err, ErrUnavailable) || errors.Is(result.Err, ErrFull) || errors.Is(result.Err, ErrBusy) {
				if failed == nil {
					failed = map[queue]error{}
				}
				failed[q] = result.Err
			}
		}
		if b.results[i].Err == nil {
			kept = append(kept, i)
		}
	}
	return kept
}

// lookUpSiblings compares each message with its live sibling, or else with the one that ended last.
func (s *Store) lookUpSiblings(ctx context.Context, b submission, indexes []int) {
	if len(indexes) == 0 {
		return
	}
	lookups, opsOf := make([]lookup, len(indexes)), make([][]*script.Op, len(indexes))
	var ops []*script.Op
	for n, i := range indexes {
		target := message.Ref{ID: b.records[i].ID, Topic: b.records[i].Topic, AnyKey: true}
		lookups[n] = lookup{store: s, target: target, scope: topicset.All(), onlySiblings: true}
		opsOf[n] = lookups[n].findOps()
		ops = append(ops, opsOf[n]...)
	}
	var err error
	for chunk := range slices.Chunk(ops, maxLookupOps) {
		if err == nil {
			err = s.ns.CoalesceAll(ctx, chunk)
		}
	}
	for n, i := range indexes {
		l := &lookups[n]
		if b.results[i].Err = err; err == nil {
			b.results[i].Err = l.readIndexed(ctx, opsOf[n])
		}
		if b.results[i].Err != nil {
			continue
		}
		known := l.newestReceipt
		if len(l.live) > 0 {
			known = l.live[0]
		}
		b.meetSibling(i, known, s.Now())
	}
}

// meetSibling acts on what a lookup found, which is nil if it found nothing.
func (b submission) meetSibling(i int, known *record.Snapshot, now time.Time) {
	r, in := b.records[i], &b.intents[i]
	in.placement.wantsLookup = false
	if known == nil {
		return
	}
	switch verdict := in.compare(r, known, now); verdict {
	case verdictNew:
	case verdictStored, verdictDuplicate:
		b.visitSibling(i, known.OrderKey)
	default:
		b.results[i].Status, b.results[i].Err = known.Status(known.Claimed), verdict.conflict(r.ID)
	}
}

// visitSibling makes a message's next pass read what its id has under another order key.
func (b submission) visitSibling(i int, orderKey string) {
	b.intents[i].placement.atSibling = true
	b.records[i].Move(orderKey, message.Queue{})
}

// startOver takes a message back to the queue that it chose, since its siblings have changed.
func (b submission) startOver(i int) {
	if p := b.intents[i].placement; p != nil {
		p.atSibling, p.wantsLookup = false, true
		b.records[i].Move(p.chosen.OrderKey(), p.chosen)
	}
}

// bind moves each record to the queue that its id is bound to, which is its own if it is the first.
func (s *Store) bind(ctx context.Context, b submission, indexes []int) {
	if len(indexes) == 0 {
		return
	}
	ops := make([]*script.Op, len(indexes))
	for n, i := range indexes {
		r, in := b.records[i], &b.intents[i]
		sh, chosen := s.ns.Shards.Of(record.NewRef(r.ID, "")), in.placement.chosen
		ops[n] = sh.Op(s.scripts.bind, "", chosen.Cluster+"\x00"+chosen.OrderKey(), in.endedByMs)
		ops[n].Keys = []string{sh.Binding(r.Topic, r.ID)}
	}
	err := s.ns.Coalesce(ctx, ops...)
	for n, i := range indexes {
		if b.results[i].Err = err; err == nil {
			b.results[i].Err = ops[n].Err
		}
		if b.results[i].Err != nil {
			continue
		}
		queue := b.intents[i].placement.chosen
		if a := ops[n].Answer; a.Code == script.Exists {
			var bound string
			a.Scan(&bound)
			cluster, orderKey, _ := strings.Cut(bound, "\x00")
			queue = record.ParseQueueKey(orderKey)
			queue.Cluster = cluster
		}
		b.records[i].Move(queue.OrderKey(), queue)
	}
}
