package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// errCancelledAhead says that all there is of an id is a remembered cancel.
var errCancelledAhead = errors.New("cancelled before it was submitted")

func cancelledAhead(id string) message.Status {
	return message.Status{Message: message.Message{ID: id}, State: message.Cancelled}
}

// Get returns a message or its receipt. It fails with [message.ErrNotFound] or [message.ErrAmbiguous].
func (v View) Get(ctx context.Context, target message.Ref) (message.Status, error) {
	for previous := ""; ; {
		r, err := v.find(ctx, target)
		if errors.Is(err, errCancelledAhead) {
			return cancelledAhead(target.ID), nil
		}
		if err == nil {
			err = v.ns.LoadBodies(ctx, &r.Record)
		}
		if err != nil {
			return message.Status{}, err
		}
		// If the body is gone, the message has moved on since it was read. If it hasn't, it is corrupt.
		if !r.LacksBody() || r.Raw == previous {
			return r.Status(r.Claimed), nil
		}
		previous = r.Raw
	}
}

// mayFind reports whether any topic that the target can be on is in the view's scope.
func (v View) mayFind(target message.Ref) bool {
	return target.Topic == "" && !v.scope.IsEmpty() || v.scope.Contains(target.Topic)
}

// find returns the record that a target names, by the rule of [message.Ref].
func (v View) find(ctx context.Context, target message.Ref) (*record.Snapshot, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	if v.mayFind(target) {
		l := lookup{store: v.Store, target: target, scope: v.scope}
		if err := l.run(ctx); err != nil {
			return nil, err
		}
		if r, err := l.choose(); r != nil || err != nil {
			return r, err
		}
		switch remembered, err := v.isRemembered(ctx, v.scripts.isRemembered, target); {
		case err != nil:
			return nil, err
		case remembered:
			return nil, errCancelledAhead
		}
	}
	return nil, fmt.Errorf("%w: nothing has the id %q; a delivered or cancelled message is forgotten after %.0f seconds",
		message.ErrNotFound, target.ID, v.options.Receipts.Seconds())
}

// lookup collects the records that fit a target, which may leave out the topic or the order key.
// Records outside the scope count for nothing, not even towards a limit, so they can't change
// its answer. lua/lib/ids.lua describes the index by id that it reads.
type lookup struct {
	store  *Store
	target message.Ref
	scope  topicset.Set
	// onlySiblings leaves out the records that have an order key of their own: see queued.go.
	onlySiblings bool

	live          []*record.Snapshot
	newestReceipt *record.Snapshot
	// corruption is the error of a record that can't be read, and so may be of any topic.
	corruption error
}

func (l *lookup) run(ctx context.Context) error {
	hasNoKey := l.target.OrderKey == "" && !l.target.AnyKey
	if l.target.Topic != "" && !l.target.AnyKey {
		if err := l.locate(ctx); err != nil || !hasNoKey || len(l.live) > 0 {
			return err
		}
	}
	if hasNoKey { // To its producer, a message that is ordered by its queue has no order key either.
		l.target.AnyKey, l.onlySiblings = true, true
	}
	return l.searchIndex(ctx)
}

func (l *lookup) locate(ctx context.Context) error {
	a, err := l.store.ns.CoalesceOne(ctx, l.store.locateOp(l.target))
	if err != nil || a.Code == script.Done {
		return err
	}
	var raw, ref string
	a.Scan(&raw, &ref)
	return l.addRaw(record.Ref(ref), raw, a.Code == script.Claimed, a.Now)
}

// locateOp reads the record of a target that has a topic and an order key, which needs no index.
func (s *Store) locateOp(target message.Ref) *script.Op {
	ref := record.NewRef(target.ID, target.OrderKey)
	return s.ns.Shards.Of(ref).Op(s.scripts.locate, target.Topic, string(ref))
}

// plainRef is the one ref that is read whether or not the index has it.
func (l *lookup) plainRef() record.Ref {
	if l.target.AnyKey {
		return record.NewRef(l.target.ID, "")
	}
	return record.NewRef(l.target.ID, l.target.OrderKey)
}

// findOps returns the ops for find.lua: one for all shards, or in a Cluster one for each.
// The script numbers the shards that it is given from 1.
func (l *lookup) findOps() []*script.Op {
	ns, plain := l.store.ns, l.plainRef()
	home := ns.Shards.Of(plain)
	op := func(first *keys.Shard, numberOfHome int) *script.Op {
		return first.Op(l.store.scripts.find, "", l.target.ID, string(plain), numberOfHome)
	}
	if ns.SpansShards() {
		return []*script.Op{op(ns.Shards[0], home.Index+1)}
	}
	ops := []*script.Op{op(home, 1)}
	for _, sh := range ns.Shards {
		if l.target.AnyKey && sh != home {
			ops = append(ops, op(sh, 0))
		}
	}
	return ops
}

// searchIndex takes one round trip, unless the id has overflowed in a shard or the reply is large.
func (l *lookup) searchIndex(ctx context.Context) error {
	ops := l.findOps()
	if err := l.store.ns.CoalesceAll(ctx, ops); err != nil {
		return err
	}
	return l.readIndexed(ctx, ops)
}

// readIndexed takes in the answers to [lookup.findOps].
func (l *lookup) readIndexed(ctx context.Context, ops []*script.Op) error {
	var unread []record.Ref
	for _, op := range ops {
		for a := op.Answer; a.More(); {
			var ref, raw string
			var codeOrShard int
			a = a.Scan(&ref, &raw, &codeOrShard)
			var err error
			switch {
			case ref == "":
				err = l.searchOverflow(ctx, l.store.ns.Shards[op.Shard.Index+codeOrShard-1])
			case raw == "":
				unread = append(unread, record.Ref(ref))
			default:
				err = l.addRaw(record.Ref(ref), raw, script.Code(codeOrShard) == script.Claimed, a.Now)
			}
			if err != nil {
				return err
			}
		}
	}
	return l.read(ctx, unread)
}

// searchOverflow goes through the topics that have the id in a shard, a page at a time.
func (l *lookup) searchOverflow(ctx context.Context, sh *keys.Shard) error {
	if !l.target.AnyKey && sh != l.store.ns.Shards.Of(l.plainRef()) {
		return nil
	}
	for lastTopic := ""; !l.isOnSeveralTopics(); {
		a, err := l.store.ns.CoalesceOne(ctx, sh.Op(l.store.scripts.findOverflow, "", l.target.ID, l.target.Topic, lastTopic))
		if err != nil {
			return err
		}
		var refs []record.Ref
		for a = a.Scan(&lastTopic); a.More(); {
			var topic string
			var ref record.Ref
			a = a.Scan(&topic, (*string)(&ref))
			if !l.target.AnyKey {
				ref = record.QualifiedRef(l.target.ID, l.target.OrderKey, topic)
			}
			if l.scope.Contains(topic) {
				refs = append(refs, ref)
			}
		}
		if err := l.read(ctx, slices.Compact(refs)); err != nil || lastTopic == "" {
			return err
		}
	}
	return nil
}

func (l *lookup) read(ctx context.Context, refs []record.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	records, err := l.store.ns.Read(ctx, refs)
	for _, r := range records {
		l.add(r)
	}
	return l.noteCorruption(err)
}

func (l *lookup) addRaw(ref record.Ref, raw string, claimed bool, now time.Time) error {
	if _, orderKey := ref.Split(); !l.fitsKey(orderKey) {
		return nil
	}
	r, err := record.DecodeSnapshot(ref, raw, claimed)
	if err == nil && !l.store.ns.IsForgotten(r, now) {
		l.add(r)
	}
	return l.noteCorruption(err)
}

// noteCorruption keeps an [ErrCorrupt] for [lookup.choose], and returns any other error.
func (l *lookup) noteCorruption(err error) error {
	if errors.Is(err, ErrCorrupt) {
		l.corruption = err
		return nil
	}
	return err
}

func (l *lookup) fitsKey(orderKey string) bool {
	if l.onlySiblings {
		return record.IsKeyOfSibling(orderKey)
	}
	return l.target.AnyKey || orderKey == l.target.OrderKey
}

func (l *lookup) add(r *record.Snapshot) {
	fits := cmp.Or(l.target.Topic, r.Topic) == r.Topic && l.fitsKey(r.OrderKey)
	switch newest := l.newestReceipt; {
	case !fits || !l.scope.Contains(r.Topic):
	case r.IsReceipt():
		if newest == nil || cmp.Or(cmp.Compare(r.MovedMs, newest.MovedMs), cmp.Compare(r.CreatedMs, newest.CreatedMs)) > 0 {
			l.newestReceipt = r
		}
	case !slices.ContainsFunc(l.live, func(other *record.Snapshot) bool { return other.StoredRef() == r.StoredRef() }):
		l.live = append(l.live, r)
	}
}

func (l *lookup) isOnSeveralTopics() bool {
	return slices.ContainsFunc(l.live, func(r *record.Snapshot) bool { return r.Topic != l.live[0].Topic })
}

// choose returns nothing if no record fits.
func (l *lookup) choose() (*record.Snapshot, error) {
	if l.isOnSeveralTopics() {
		return nil, fmt.Errorf("%w: the id %q is live on several topics, such as %q; give the topic too",
			message.ErrAmbiguous, l.target.ID, l.live[0].Topic)
	}
	if i := slices.IndexFunc(l.live, func(r *record.Snapshot) bool { return r.OrderKey == "" }); i >= 0 {
		return l.live[i], nil
	}
	switch {
	case len(l.live) > 1:
		return nil, fmt.Errorf("%w: the id %q is live under several order keys, such as %q; give the order key too",
			message.ErrAmbiguous, l.target.ID, l.live[0].OrderKey)
	case l.corruption != nil && (l.target.AnyKey || len(l.live) == 0):
		return nil, l.corruption
	case len(l.live) == 1:
		return l.live[0], nil
	}
	return l.newestReceipt, nil
}
