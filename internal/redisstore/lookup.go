package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/message"
)

// maxLookups bounds the ids of one run of find.lua, times its shards.
const maxLookups = 4096

// findOnAllShards lets one run of find.lua look in every shard.
func (s *Store) findOnAllShards() {
	var keys []string
	for _, sh := range s.shards {
		keys = append(keys, sh.lookupKeys()...)
	}
	s.scripts.find = s.scripts.find.withKeys(func(*shard) []string { return keys })
	s.scripts.find.maxItems = min(maxLookups/len(s.shards), maxScriptItems)
}

// find resolves a reference by the rule of [message.Ref].
func (s View) find(ctx context.Context, target message.Ref) (*found, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	l := lookup{store: s.Store, target: target, scope: s.scope}
	if err := l.run(ctx); err != nil {
		return nil, err
	}
	if f, err := l.choose(); f != nil || err != nil {
		return f, err
	}
	switch remembered, err := s.isRemembered(ctx, s.scripts.recall, target); {
	case err != nil:
		return nil, err
	case remembered:
		return nil, errCancelledAhead
	}
	return nil, fmt.Errorf("%w: nothing has the id %q; a delivered or cancelled message is forgotten after %.0f seconds",
		message.ErrNotFound, target.ID, s.options.Receipts.Seconds())
}

// lookup collects the records that fit a reference. Those of other topics
// count for nothing, not even towards a limit, so they can't change its answer.
type lookup struct {
	store  *Store
	target message.Ref
	scope  topicset.Set

	live []*found
	// receipt is the newest.
	receipt *found
	// damage is the error of a record that can't be read, and so may be of any topic.
	damage error
}

func (l *lookup) run(ctx context.Context) error {
	if l.target.Topic == "" || l.target.AnyKey {
		return l.search(ctx)
	}
	a, err := l.store.gatherOne(ctx, l.store.locateOp(l.target))
	if err != nil || a.code == codeDone {
		return err
	}
	return l.addStored(ref(a.texts[1]), a.texts[0], a.code, a.now)
}

// locateOp reads the record of a reference that has a topic and an order key.
func (s *Store) locateOp(target message.Ref) *op {
	key := newRef(target.ID, target.OrderKey)
	return &op{script: s.scripts.locate, shard: s.shardOf(key), topic: target.Topic, args: []any{string(key)}}
}

// plainRef is the one ref that is read whether or not the index has it.
func (l *lookup) plainRef() ref {
	if l.target.AnyKey {
		return newRef(l.target.ID, "")
	}
	return newRef(l.target.ID, l.target.OrderKey)
}

// searchOps returns the items for find.lua. Each stands for the shards from its own on.
func (l *lookup) searchOps() []*op {
	s, plain := l.store, l.plainRef()
	home := s.shardOf(plain)
	item := func(sh *shard, placeOfHome int) *op {
		return &op{script: s.scripts.find, shard: sh, args: []any{l.target.ID, string(plain), placeOfHome}}
	}
	if s.spansShards {
		return []*op{item(s.shards[0], home.index+1)}
	}
	ops := []*op{item(home, 1)}
	for _, sh := range s.shards {
		if l.target.AnyKey && sh != home {
			ops = append(ops, item(sh, 0))
		}
	}
	return ops
}

// search asks the index. That takes one round trip, unless the id is crowded in a shard.
func (l *lookup) search(ctx context.Context) error {
	ops := l.searchOps()
	if err := l.store.gatherAll(ctx, ops); err != nil {
		return err
	}
	var unread []ref
	for _, o := range ops {
		for i, number := range o.answer.numbers {
			var err error
			switch key, stored := ref(o.answer.texts[2*i]), o.answer.texts[2*i+1]; {
			case key == "":
				err = l.searchCrowd(ctx, l.store.shards[o.shard.index+int(number)-1])
			case stored == "":
				unread = append(unread, key)
			default:
				err = l.addStored(key, stored, code(number), o.answer.now)
			}
			if err != nil {
				return err
			}
		}
	}
	return l.read(ctx, unread)
}

// searchCrowd goes through the topics that have the id in a shard, a page at a time.
func (l *lookup) searchCrowd(ctx context.Context, sh *shard) error {
	if !l.target.AnyKey && sh != l.store.shardOf(l.plainRef()) {
		return nil
	}
	for after := ""; !l.isOnSeveralTopics(); {
		a, err := l.store.gatherOne(ctx, &op{script: l.store.scripts.crowd, shard: sh, args: []any{l.target.ID, l.target.Topic, after}})
		if err != nil {
			return err
		}
		var refs []ref
		for pair := range slices.Chunk(a.texts[1:], 2) {
			topic, key := pair[0], ref(pair[1])
			if !l.target.AnyKey {
				key = qualifiedRef(l.target.ID, l.target.OrderKey, topic)
			}
			if l.scope.Contains(topic) {
				refs = append(refs, key)
			}
		}
		if err := l.read(ctx, slices.Compact(refs)); err != nil {
			return err
		}
		if after = a.texts[0]; after == "" {
			break
		}
	}
	return nil
}

func (l *lookup) read(ctx context.Context, refs []ref) error {
	if len(refs) == 0 {
		return nil
	}
	records, err := l.store.read(ctx, refs)
	for _, f := range records {
		l.add(f)
	}
	return l.noteDamage(err)
}

func (l *lookup) addStored(key ref, stored string, c code, now time.Time) error {
	if _, orderKey := key.split(); !l.target.AnyKey && orderKey != l.target.OrderKey {
		return nil
	}
	f, err := decodeFound(key, stored, c)
	if err == nil && !l.store.isForgotten(f, now) {
		l.add(f)
	}
	return l.noteDamage(err)
}

// noteDamage returns any other error.
func (l *lookup) noteDamage(err error) error {
	if errors.Is(err, ErrCorrupt) {
		l.damage = err
		return nil
	}
	return err
}

func (l *lookup) add(f *found) {
	fits := cmp.Or(l.target.Topic, f.Topic) == f.Topic && (l.target.AnyKey || l.target.OrderKey == f.OrderKey)
	switch {
	case !fits || !l.scope.Contains(f.Topic):
	case f.isReceipt():
		if l.receipt == nil || cmp.Or(cmp.Compare(f.movedMs, l.receipt.movedMs), cmp.Compare(f.createdMs, l.receipt.createdMs)) > 0 {
			l.receipt = f
		}
	case !slices.ContainsFunc(l.live, func(other *found) bool { return other.place == f.place }):
		l.live = append(l.live, f)
	}
}

func (l *lookup) isOnSeveralTopics() bool {
	return slices.ContainsFunc(l.live, func(f *found) bool { return f.Topic != l.live[0].Topic })
}

// choose returns nothing if no record fits.
func (l *lookup) choose() (*found, error) {
	if l.isOnSeveralTopics() {
		return nil, fmt.Errorf("%w: the id %q is live on several topics, such as %q; give the topic too",
			message.ErrAmbiguous, l.target.ID, l.live[0].Topic)
	}
	if i := slices.IndexFunc(l.live, func(f *found) bool { return f.OrderKey == "" }); i >= 0 {
		return l.live[i], nil
	}
	switch {
	case len(l.live) > 1:
		return nil, fmt.Errorf("%w: the id %q is live under several order keys, such as %q; give the order key too",
			message.ErrAmbiguous, l.target.ID, l.live[0].OrderKey)
	case l.damage != nil && (l.target.AnyKey || len(l.live) == 0):
		return nil, l.damage
	case len(l.live) == 1:
		return l.live[0], nil
	}
	return l.receipt, nil
}
