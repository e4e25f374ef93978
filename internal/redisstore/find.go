package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// How many order keys a shard is searched for an id. Within a scope, other topics' can stand in the way.
const (
	keysToTellAmbiguity = 2
	keysToSearchInScope = 16
)

// errCancelledAhead says that all there is of an id is a remembered cancel.
var errCancelledAhead = errors.New("cancelled before it was submitted")

func cancelledAhead(id string) message.Status {
	return message.Status{Message: message.Message{ID: id}, State: message.Cancelled}
}

// found is a record as it was read. A script that changes it is given the
// stored bytes, and does nothing if they have changed since.
type found struct {
	record
	stored  string
	claimed bool
}

func decodeFound(key ref, a answer) (*found, error) {
	f := &found{stored: a.texts[0], claimed: a.code == codeClaimed}
	if err := f.decode(key, f.stored); err != nil {
		id, _ := key.split()
		return nil, fmt.Errorf("message %q: %w", id, err)
	}
	return f, nil
}

// changeOp returns an item for a script that changes the record if it is still as it was read.
func (s *Store) changeOp(script *script, f *found, args ...any) *op {
	key := f.ref()
	return &op{
		script: script, shard: s.shardOf(key), topic: f.Topic, sizeBytes: 2 * len(f.stored),
		args: append([]any{string(key), f.stored}, args...),
	}
}

// Get returns a message or its receipt. It fails with [message.ErrNotFound] or [message.ErrAmbiguous].
func (s *Store) Get(ctx context.Context, target message.Ref) (message.Status, error) {
	var before *found
	for {
		f, err := s.find(ctx, target)
		if errors.Is(err, errCancelledAhead) {
			return cancelledAhead(target.ID), nil
		}
		if err != nil {
			return message.Status{}, err
		}
		if err := s.loadBodies(ctx, []*record{&f.record}); err != nil {
			return message.Status{}, err
		}
		// If the body is gone, the message has moved on since it was read. If it hasn't, it is damaged.
		if !f.lacksBody() || before != nil && before.stored == f.stored {
			return f.status(f.claimed), nil
		}
		before = f
	}
}

// find resolves a reference by the rule of [message.Ref].
func (s *Store) find(ctx context.Context, target message.Ref) (*found, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	own, shards := newRef(target.ID, ""), s.shards
	if !target.AnyKey {
		own = newRef(target.ID, target.OrderKey)
		shards = []*shard{s.shardOf(own)}
	}
	candidates, err := s.readInScope(ctx, []ref{own})
	if err != nil {
		return nil, err
	}
	if len(candidates) == 1 && (!target.AnyKey || !candidates[0].isReceipt()) {
		return candidates[0], nil
	}

	keyed, remembered, err := s.search(ctx, shards, target)
	if err == nil && target.AnyKey && len(keyed) > 0 {
		var more []*found
		more, err = s.readInScope(ctx, keyed)
		candidates = append(candidates, more...)
	}
	switch {
	case err != nil:
		return nil, err
	case len(candidates) > 0:
		return choose(candidates)
	case remembered:
		return nil, errCancelledAhead
	}
	return nil, fmt.Errorf("%w: nothing has the id %q; a delivered or cancelled message is forgotten after %.0f seconds",
		message.ErrNotFound, target.ID, s.options.Receipts.Seconds())
}

// choose returns the only live candidate, or else the newest receipt.
func choose(candidates []*found) (*found, error) {
	live := slices.DeleteFunc(slices.Clone(candidates), func(f *found) bool { return f.isReceipt() })
	if len(live) > 1 {
		return nil, fmt.Errorf("%w: the id %q is live under several order keys, such as %q; give the order key too",
			message.ErrAmbiguous, live[0].ID, live[0].OrderKey)
	}
	if len(live) == 1 {
		return live[0], nil
	}
	return slices.MaxFunc(candidates, func(a, b *found) int {
		return cmp.Or(cmp.Compare(a.movedMs, b.movedMs), cmp.Compare(a.createdMs, b.createdMs))
	}), nil
}

// search asks shards for their keyed messages with an id, and whether a cancel of it is remembered.
func (s *Store) search(ctx context.Context, shards []*shard, target message.Ref) (keyed []ref, remembered bool, err error) {
	script := s.scripts.find
	if target.AnyKey && scopeOf(ctx).covers != nil {
		script = s.scripts.findInScope
	}
	ops := make([]*op, len(shards))
	for i, sh := range shards {
		ops[i] = &op{script: script, shard: sh, args: []any{target.ID}}
	}
	if err := s.gatherAll(ctx, ops); err != nil {
		return nil, false, err
	}
	// Only a cancel that reached every shard holds for any order key.
	remembered = true
	for _, o := range ops {
		if o.answer.numbers[0] == keysToSearchInScope {
			return nil, false, fmt.Errorf("%w: the id %q is live under too many order keys; give the order key too",
				message.ErrAmbiguous, target.ID)
		}
		remembered = remembered && o.answer.code == codeCancelledAhead
		for _, text := range o.answer.texts {
			keyed = append(keyed, ref(text))
		}
	}
	return keyed, remembered, nil
}

// read returns the records that exist, in the order given. A receipt past its
// time doesn't, though it may not have been swept yet. With ErrCorrupt, it
// still returns the sound ones.
func (s *Store) read(ctx context.Context, refs []ref) ([]*found, error) {
	ops := make([]*op, len(refs))
	for i, key := range refs {
		ops[i] = s.readOp(key)
	}
	if err := s.gatherAll(ctx, ops); err != nil {
		return nil, err
	}
	var records []*found
	var damage error
	for i, key := range refs {
		a := ops[i].answer
		if a.code == codeDone {
			continue
		}
		f, err := decodeFound(key, a)
		switch {
		case errors.Is(err, ErrCorrupt):
			damage = err
		case err != nil:
			return nil, err
		case !f.isReceipt() || f.movedMs+s.options.Receipts.Milliseconds() > a.now.UnixMilli():
			records = append(records, f)
		}
	}
	return records, damage
}

func (s *Store) readOp(key ref) *op {
	return &op{script: s.scripts.read, shard: s.shardOf(key), args: []any{string(key)}}
}

// readSound is read for work on many messages, which a damaged one must not stop.
func (s *Store) readSound(ctx context.Context, refs []ref) ([]*found, error) {
	records, err := s.read(ctx, refs)
	if errors.Is(err, ErrCorrupt) {
		err = nil
	}
	return records, err
}

// loadBodies fetches the bodies that are stored apart. A record whose body is
// gone, or is another message's by now, is left without one.
func (s *Store) loadBodies(ctx context.Context, records []*record) error {
	lacking := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return !r.lacksBody() })
	if len(lacking) == 0 {
		return nil
	}
	pipe := s.client.Pipeline()
	commands := make([]*redis.SliceCmd, len(lacking))
	for i, r := range lacking {
		commands[i] = pipe.HMGet(ctx, s.shardOf(r.ref()).bodies(), string(r.ref()))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return classify(err)
	}
	for i, r := range lacking {
		if body, ok := commands[i].Val()[0].(string); ok {
			r.Body = s.compressor.unpackApart(r, []byte(body))
		}
	}
	return nil
}

func (r *record) lacksBody() bool {
	return r.bodyApart && r.Body == nil
}
