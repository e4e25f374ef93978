package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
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

func decodeFound(key ref, stored string, c code) (*found, error) {
	f := &found{stored: stored, claimed: c == codeClaimed}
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
func (s View) Get(ctx context.Context, target message.Ref) (message.Status, error) {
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
		f, err := decodeFound(key, a.texts[0], a.code)
		switch {
		case errors.Is(err, ErrCorrupt):
			damage = err
		case err != nil:
			return nil, err
		case !s.isForgotten(f, a.now):
			records = append(records, f)
		}
	}
	return records, damage
}

// isForgotten reports whether the record is a receipt past its time.
func (s *Store) isForgotten(f *found, now time.Time) bool {
	return f.isReceipt() && f.movedMs+s.options.Receipts.Milliseconds() <= now.UnixMilli()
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
