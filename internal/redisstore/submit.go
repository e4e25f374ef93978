package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Submit validates and stores messages, and returns a result for each, in the same order.
func (v View) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return v.submitEach(ctx, len(messages), func(i int) Request { return Request{Message: messages[i]} })
}

// SubmitRequests is [View.Submit] for messages that were asked for earlier.
// With [message.ErrConflict], a result has the status of the message that is in the way.
func (v View) SubmitRequests(ctx context.Context, requests ...Request) []message.Result {
	return v.submitEach(ctx, len(requests), func(i int) Request { return requests[i] })
}

// CheckAll stores nothing. It returns the first error that a submit of the messages would give now
// without looking at their ids, or [message.ErrQuota] unless there is quota for them all.
func (v View) CheckAll(ctx context.Context, messages ...message.Message) error {
	records, indexes := make([]*record.Record, len(messages)), make([]int, len(messages))
	for i := range messages {
		m := &messages[i]
		if err := cmp.Or(v.check(m), namespace.CheckScope(v.scope, m.Topic)); err != nil {
			return err
		}
		records[i], indexes[i] = &record.Record{Message: *m}, i
	}
	reservations := v.quotas.Reserve(ctx, records, indexes)
	defer v.quotas.Release(reservations)
	for _, reserved := range reservations {
		if reserved.Refusal != nil {
			return reserved.Refusal
		}
	}
	return nil
}

// check is the one place where a message is validated before it is stored.
func (s *Store) check(m *message.Message) error {
	if err := m.Validate(); err != nil {
		return err
	}
	if err := s.quotas.CheckDelay(m.Topic, m.Due); err != nil || s.options.Check == nil {
		return err
	}
	return s.options.Check(m)
}

// newRecord returns the record of a message that the view may store.
func (v View) newRecord(m *message.Message) (*record.Record, error) {
	if err := cmp.Or(v.check(m), namespace.CheckScope(v.scope, m.Topic)); err != nil {
		return nil, err
	}
	// A caller that has read a message and changed its queue still has the old queue's key.
	if !m.Queue.IsZero() && record.IsKeyOfSibling(m.OrderKey) {
		m.OrderKey = m.Queue.OrderKey()
	}
	return record.New(m), nil
}

// submission is a batch on its way into Redis. Its slices have a place for each message.
type submission struct {
	records []*record.Record
	intents []intent
	results []message.Result
}

func (v View) submitEach(ctx context.Context, count int, requestAt func(int) Request) []message.Result {
	b := submission{make([]*record.Record, count), make([]intent, count), make([]message.Result, count)}
	var pending []int
	for i := range count {
		request := requestAt(i)
		hasID := request.ID != ""
		if !hasID {
			request.ID = message.NewID()
		}
		b.results[i].ID = request.ID
		if count > message.MaxBatchMessages {
			detail := fmt.Sprintf("%d is over the limit of %d; split the batch", count, message.MaxBatchMessages)
			b.results[i].Err = &message.InvalidError{Field: "messages", Detail: detail, TooLarge: true}
			continue
		}
		b.records[i], b.results[i].Err = v.newRecord(&request.Message)
		if b.results[i].Err == nil {
			b.intents[i], pending = request.applyTo(b.records[i], hasID), append(pending, i)
		}
	}
	if err := v.lookUpReusedIDs(ctx, b, pending); err != nil {
		for _, i := range pending {
			b.results[i].Err = err
		}
		return b.results
	}
	v.submitAll(ctx, b, pending)
	return b.results
}

// submitAll makes passes until each of the pending messages has its result.
func (s *Store) submitAll(ctx context.Context, b submission, pending []int) {
	for pending = s.place(ctx, b, pending); len(pending) > 0; pending = s.place(ctx, b, pending) {
		pending = s.submitOnce(ctx, b, pending)
	}
}

// lookUpReusedIDs keeps a batch in order when an order key repeats in it. A message that takes the
// place of a receipt needs a second pass, unless it knows of the receipt beforehand, and the later
// messages of its key would get ahead of it in the first.
func (s *Store) lookUpReusedIDs(ctx context.Context, b submission, pending []int) error {
	if len(pending) < 2 {
		return nil
	}
	type queue struct{ topic, orderKey string }
	hasLater := map[queue]bool{}
	var indexes []int
	var ops []*script.Op
	for _, i := range slices.Backward(pending) {
		r := b.records[i]
		if r.OrderKey == "" || b.intents[i].placement != nil {
			continue
		}
		if hasLater[queue{r.Topic, r.OrderKey}] && b.intents[i].hasID {
			indexes, ops = append(indexes, i), append(ops, s.locateOp(r.Ref()))
		}
		hasLater[queue{r.Topic, r.OrderKey}] = true
	}
	if len(ops) == 0 {
		return nil
	}
	if err := s.ns.Coalesce(ctx, ops...); err != nil {
		return err
	}
	for n, i := range indexes {
		if a := ops[n].Answer; ops[n].Err == nil && a.Code != script.Done {
			// The submit meets any error again, and reports it.
			if known, err := decodeKnown(b.records[i], a); err == nil {
				b.intents[i].compare(b.records[i], known, a.Now)
			}
		}
	}
	return nil
}

// decodeKnown decodes the record that a script found under the id of a new one.
func decodeKnown(r *record.Record, a script.Answer) (*record.Snapshot, error) {
	raw, claimed := namespace.RawRecord(a)
	return record.DecodeSnapshot(r.StoredRef(), raw, claimed)
}

// submitOnce sends the records at the pending indexes, and returns those that need another pass.
func (s *Store) submitOnce(ctx context.Context, b submission, pending []int) (again []int) {
	reservations := s.quotas.Reserve(ctx, b.records, pending)
	ops := make([]*script.Op, len(pending))
	for n, i := range pending {
		in := &b.intents[i]
		mayStore := !in.isAtSibling() && reservations.Of(b.records[i].Topic).Take()
		ops[n] = s.ns.EnqueueOp(s.submitScript(in, mayStore), b.records[i])
		ops[n].Args = append(ops[n].Args, in.overrides())
	}
	err := s.ns.Coalesce(ctx, ops...)
	for n, i := range pending {
		result, reserved := &b.results[i], reservations.Of(b.records[i].Topic)
		switch {
		case err != nil:
			result.Err = err
		case ops[n].Err != nil:
			result.Err = ops[n].Err
		case ops[n].Answer.Code == script.Refused && !b.intents[i].isAtSibling() && reserved.Stored >= reserved.Granted:
			result.Err = reserved.Refusal
		default:
			if isFinal := b.setResult(i, ops[n].Answer); !isFinal {
				again = append(again, i)
			} else if result.Err == nil && !result.Duplicate {
				reserved.Stored++
			}
		}
	}
	s.quotas.Release(reservations)
	for _, reserved := range reservations {
		s.options.Observer.Accepted(reserved.Topic, reserved.Stored)
	}
	return again
}

func (s *Store) submitScript(in *intent, mayStore bool) *script.Script {
	switch checksSiblings := in.placement != nil && !in.isAtSibling(); {
	case checksSiblings && mayStore:
		return s.scripts.submitQueued
	case checksSiblings:
		return s.scripts.submitQueuedKnown
	case mayStore:
		return s.scripts.submit
	}
	return s.scripts.submitKnown
}

// setResult makes the script's answer into a message's result, unless the message needs another pass.
func (b submission) setResult(i int, a script.Answer) (isFinal bool) {
	r, result := b.records[i], &b.results[i]
	switch a.Code {
	case script.Changed:
		return false
	case script.Refused: // Its quota went to a duplicate, which didn't use it, or else its sibling has gone.
		b.startOver(i)
		return false
	case script.Elsewhere:
		var orderKey string
		a.Scan(&orderKey)
		b.visitSibling(i, orderKey)
		return false
	case script.Done:
		r.SetEnqueued(a.Now)
		result.Status = r.Status(false)
		return true
	case script.CancelledAhead:
		result.Status, result.Duplicate = cancelledAhead(r.ID), true
		return true
	default:
	}
	known, err := decodeKnown(r, a)
	if err != nil {
		result.Err = err
		return true
	}
	verdict := b.intents[i].compare(r, known, a.Now)
	if verdict == verdictNew {
		b.startOver(i)
		return false
	}
	result.Err = verdict.conflict(r.ID)
	if result.Err == nil && known.BodyApart {
		known.Body = r.Body // It is the same, which saves reading it.
	}
	result.Status, result.Duplicate = known.Status(known.Claimed), verdict == verdictDuplicate
	return true
}
