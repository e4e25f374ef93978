package redisstore

import (
	"context"
	"errors"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// errNothingLive is how replace.lua answers when it may not create a message, and finds none to replace.
var errNothingLive = errors.New("no live message has the id")

// Replace stores a message in the place of whatever has its id, topic and order key. One that names
// no queue keeps the old message's. One without an order key of its own replaces the message with
// its id on any queue, and stays on that queue.
func (v View) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := m.Ref().Validate(); err != nil {
		return status, false, err
	}
	if err := v.keepQueue(ctx, &m); err != nil {
		return status, false, err
	}
	r, err := v.newRecord(&m)
	if err != nil {
		return status, false, err
	}
	if r.IsOrderedByQueue() {
		return v.replaceOnAnyQueue(ctx, r)
	}
	reservations := v.quotas.Reserve(ctx, []*record.Record{r}, []int{0})
	defer v.quotas.Release(reservations)
	reserved, replace := reservations.Of(r.Topic), v.scripts.replace
	if !reserved.Take() {
		replace = v.scripts.replaceKnown
	}
	status, created, err = v.runReplace(ctx, replace, r)
	if errors.Is(err, errNothingLive) {
		err = reserved.Refusal
	}
	if created {
		reserved.Stored++
	}
	return status, created, err
}

// keepQueue gives a replacement the queue of the message that it replaces, unless it names one.
// A receipt's queue counts only if the caller has named it by its order key.
func (v View) keepQueue(ctx context.Context, m *message.Message) error {
	if m.Topic == "" || !m.Queue.IsZero() {
		return nil
	}
	l := lookup{store: v.Store, target: m.Ref(), scope: v.scope}
	if err := l.run(ctx); err != nil {
		return err
	}
	if len(l.live) > 0 {
		m.Queue = l.live[0].Queue
	} else if m.OrderKey != "" && l.newestReceipt != nil && l.newestReceipt.IsOrderedByQueue() {
		m.Queue = l.newestReceipt.Queue
	}
	return nil
}

// replaceOnAnyQueue leaves it to a submit to create a message, since that keeps the id unique across
// queues. If the submit meets a live message instead, that is the one to replace.
func (s *Store) replaceOnAnyQueue(ctx context.Context, r *record.Record) (status message.Status, created bool, err error) {
	chosen := r.Queue
	for range maxQueuedPasses {
		r.Move(chosen.OrderKey(), chosen)
		in := intent{due: r.Due, hasID: true, anew: true, replaces: true, placement: &placement{chosen: chosen, wantsLookup: true}}
		b := submission{[]*record.Record{r}, []intent{in}, make([]message.Result, 1)}
		s.submitAll(ctx, b, []int{0})
		result := b.results[0]
		if !errors.Is(result.Err, message.ErrConflict) {
			return result.Status, result.Err == nil, result.Err
		}
		r.Move(result.OrderKey, result.Queue)
		if status, _, err = s.runReplace(ctx, s.scripts.replaceKnown, r); !errors.Is(err, errNothingLive) {
			return status, false, err
		}
	}
	return status, false, errContended
}

func (s *Store) runReplace(ctx context.Context, replace *script.Script, r *record.Record) (status message.Status, created bool, err error) {
	for op := s.ns.EnqueueOp(replace, r); ; {
		a, err := s.ns.CoalesceOne(ctx, op)
		switch {
		case err != nil:
			return status, false, err
		case a.Code == script.Changed:
			continue
		case a.Code == script.Refused:
			return status, false, errNothingLive
		case a.Code == script.Exists: // The script can't read the old record, and decoding it says why.
			_, err := decodeKnown(r, a)
			return status, false, err
		}
		r.SetEnqueued(a.Now)
		s.options.Observer.Accepted(r.Topic, 1)
		return r.Status(false), a.Code == script.Done, nil
	}
}
