package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/delayd/delayd/message"
)

// Submit validates and stores messages, at most [message.MaxBatchMessages],
// and answers each in its place. One that fails doesn't stop the rest.
//
// One that could be a retry of what its topic has under its id and order key is a
// duplicate, and stores nothing. Any other is [message.ErrConflict] while that
// message is live, and a new message once it has ended.
//
// A result always has the message's id, even with an error, so a submit whose
// outcome is unknown can be repeated safely.
func (s *Store) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return s.submitEach(ctx, len(messages), func(i int) Request { return Request{Message: messages[i]} })
}

// SubmitRequests is [Store.Submit] for messages that were asked for earlier.
// With [message.ErrConflict], a result has the status of the message that is in the way.
func (s *Store) SubmitRequests(ctx context.Context, requests ...Request) []message.Result {
	return s.submitEach(ctx, len(requests), func(i int) Request { return requests[i] })
}

// submission is a batch on its way into Redis. Its slices have a place for each message.
type submission struct {
	records []*record
	tries   []try
	results []message.Result
}

func (s *Store) submitEach(ctx context.Context, count int, requestAt func(int) Request) []message.Result {
	b := submission{make([]*record, count), make([]try, count), make([]message.Result, count)}
	var pending []int
	for i := range count {
		request := requestAt(i)
		isNamed := request.ID != ""
		if !isNamed {
			request.ID = message.NewID()
		}
		b.results[i].ID = request.ID
		if count > message.MaxBatchMessages {
			detail := fmt.Sprintf("%d is over the limit of %d; split the batch", count, message.MaxBatchMessages)
			b.results[i].Err = &message.InvalidError{Field: "messages", Detail: detail, TooLarge: true}
		} else if b.records[i], b.results[i].Err = s.accept(&request.Message); b.results[i].Err == nil {
			b.tries[i] = request.applyTo(b.records[i])
			b.tries[i].isNamed, pending = isNamed, append(pending, i)
		}
	}
	if err := s.clearTheWay(ctx, b, pending); err != nil {
		for _, i := range pending {
			b.results[i].Err = err
		}
		return b.results
	}
	for len(pending) > 0 {
		pending = s.submit(ctx, b, pending)
	}
	return b.results
}

// clearTheWay looks first at the ids of the messages that others of their order key follow. Taking
// a receipt's place needs a second pass otherwise, and the followers would get ahead in the first.
func (s *Store) clearTheWay(ctx context.Context, b submission, pending []int) error {
	if len(pending) < 2 {
		return nil
	}
	type lane struct{ topic, orderKey string }
	followed := map[lane]bool{}
	var places []int
	var ops []*op
	for _, i := range slices.Backward(pending) {
		if r := b.records[i]; r.OrderKey != "" && !followed[lane{r.Topic, r.OrderKey}] {
			followed[lane{r.Topic, r.OrderKey}] = true
		} else if r.OrderKey != "" && b.tries[i].isNamed {
			places, ops = append(places, i), append(ops, s.locateOp(r.Ref()))
		}
	}
	if len(ops) == 0 {
		return nil
	}
	if err := s.gather(ctx, ops...); err != nil {
		return err
	}
	for n, i := range places {
		if a := ops[n].answer; ops[n].err == nil && a.code != codeDone {
			// The submit meets any error again, and reports it.
			if known, err := decodeFound(b.records[i].ref(), a.texts[0], a.code); err == nil {
				b.tries[i].judge(b.records[i], known, a.now)
			}
		}
	}
	return nil
}

// submit sends the records at the pending places, and returns those that need another pass.
func (s *Store) submit(ctx context.Context, b submission, pending []int) (again []int) {
	intakes := s.intakes(ctx, b.records, pending)
	ops := make([]*op, len(pending))
	for n, i := range pending {
		script, in := s.scripts.submit, intakes.of(b.records[i].Topic)
		if in.sent++; in.sent > in.granted {
			script = s.scripts.submitKnown
		}
		ops[n] = s.scheduleOp(script, b.records[i])
		ops[n].args = append(ops[n].args, b.tries[i].passes())
	}
	err := s.gather(ctx, ops...)
	for n, i := range pending {
		switch in := intakes.of(b.records[i].Topic); {
		case err != nil:
			b.results[i].Err = err
		case ops[n].err != nil:
			b.results[i].Err = ops[n].err
		case ops[n].answer.code == codeRefused && in.stored >= in.granted:
			b.results[i].Err = in.refusal
		case !b.settle(i, ops[n].answer):
			again = append(again, i)
		case b.results[i].Err == nil && !b.results[i].Duplicate:
			in.stored++
		}
	}
	for _, in := range intakes {
		s.admitted(in.admission, in.stored)
		s.options.Observer.Accepted(in.topic, in.stored)
	}
	return again
}

// settle makes an answer into the result at a place, and reports false if the message needs another pass.
func (b submission) settle(i int, a answer) bool {
	r, result := b.records[i], &b.results[i]
	switch a.code {
	case codeChanged, codeRefused: // If it was refused, a duplicate had its room.
		return false
	case codeDone:
		r.stamp(a)
		result.Status = r.status(false)
		return true
	case codeCancelledAhead:
		result.Status, result.Duplicate = cancelledAhead(r.ID), true
		return true
	default:
	}
	known, err := decodeFound(r.ref(), a.texts[0], a.code)
	if err != nil {
		result.Err = err
		return true
	}
	verdict := b.tries[i].judge(r, known, a.now)
	if verdict == verdictNew {
		return false
	}
	if result.Err = verdict.conflict(r.ID); result.Err == nil && known.bodyApart {
		known.Body = r.Body
	}
	result.Status, result.Duplicate = known.status(known.claimed), verdict == verdictDuplicate
	return true
}

// intake follows one topic's part of a submit.
type intake struct {
	topic string
	admission
	wanted, sent, stored int
}

// intakes are sorted by topic. Most submits have one message, and a map would be a tenth of their cost.
type intakes []intake

func (all intakes) search(topic string) (int, bool) {
	return slices.BinarySearchFunc(all, topic, func(in intake, topic string) int { return strings.Compare(in.topic, topic) })
}

func (all intakes) of(topic string) *intake {
	i, _ := all.search(topic)
	return &all[i]
}

func (s *Store) intakes(ctx context.Context, records []*record, places []int) (all intakes) {
	for _, i := range places {
		at, found := all.search(records[i].Topic)
		if !found {
			all = slices.Insert(all, at, intake{topic: records[i].Topic})
		}
		all[at].wanted++
	}
	// In one order, so that two batches can't each wait for room that the other holds.
	for i := range all {
		all[i].admission = s.admit(ctx, all[i].topic, all[i].wanted)
	}
	return all
}
