package redisstore

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// errClaimChanged means that Redis has lost some of its writes. A new lease recovers from that.
var errClaimChanged = fmt.Errorf("%w: a claim is not as it was left", ErrLeaseLost)

// Batch is a claim's messages. It is not safe for concurrent use.
type Batch struct {
	Messages []message.Delivery

	lease        *Lease
	token, topic string
	// supersededCount is how many claimed messages the shard had ever had replaced or cancelled, at
	// the time of the claim. While that stands, settle.lua need not check the records.
	supersededCount int64
	// slots has every member of the claim, even one that can't be sent.
	// slotOf has the index in it of each of Messages.
	slots  []slot
	slotOf []int
}

type slot struct {
	record.Record
	member  record.Member
	settled bool
}

// Action is what becomes of a claimed message.
type Action uint8

// The actions. All but Release count as an attempt.
const (
	// Release hands back a message that was not tried.
	Release Action = iota
	// Ack leaves a receipt that it was delivered.
	Ack
	// Retry holds it, and those behind its order key, for another attempt.
	Retry
	// Bury makes it a dead letter, and lets those behind its order key go.
	Bury
)

// Settlement ends the claim on one message of a batch.
type Settlement struct {
	// Index is the message's place in [Batch.Messages].
	Index  int
	Action Action
	// Error and MaybeSent describe a failed attempt.
	Error     string
	MaybeSent bool
	// Fault counts the failure against the message: see [Batch.Faults].
	Fault bool
	// Delay is how long a Retry waits.
	Delay time.Duration
	// Reason is why it becomes a dead letter.
	Reason message.Reason
}

// Faults returns how many failures have counted against a message, and when
// its last attempt ended. That time is zero before its first.
func (b *Batch) Faults(index int) (count int, lastAttempt time.Time) {
	r := &b.slots[b.slotOf[index]]
	if r.LastAttemptMs == 0 {
		return r.Faults, time.Time{}
	}
	return r.Faults, record.TimeOf(r.LastAttemptMs)
}

// Settle ends the claim on some of the batch's messages, each once. A message
// that was replaced or cancelled by force meanwhile is left alone.
//
// After [ErrLeaseLost], the shard's next owner takes care of the rest. After
// any other error, call it again with the same settlements.
func (b *Batch) Settle(ctx context.Context, settlements ...Settlement) (Next, error) {
	nowMs := b.lease.store.Now().UnixMilli()
	moves := make([]move, len(settlements))
	for i, settlement := range settlements {
		moves[i] = b.move(settlement, nowMs)
	}
	return b.settle(ctx, moves)
}

// move is a settlement as settle.lua takes it, with one of the actions that its header lists.
type move struct {
	slot   int
	action string
	record []byte
}

func (b *Batch) move(s Settlement, nowMs int64) move {
	at := b.slotOf[s.Index]
	r := b.slots[at].Record // A copy, so that a second call starts from the same.
	if s.Action == Release {
		return move{at, "release", r.AppendHeader(nil)}
	}
	r.Attempts++
	if s.Action == Ack {
		r.Finish(record.Delivered, nowMs)
		return move{at, "ack", r.Encode()}
	}
	r.SetError(s.Error)
	r.LastAttemptMs, r.MaybeSent = nowMs, r.MaybeSent || s.MaybeSent
	if s.Fault {
		r.Faults++
	}
	if s.Action == Bury {
		r.Bury(s.Reason, nowMs)
		return move{at, "bury", r.Encode()}
	}
	r.MovedMs = nowMs + record.CeilMs(s.Delay)
	return move{at, "retry", r.Encode()}
}

// fillMessages fills Messages with what can be sent, and returns the moves that dispose of the rest.
func (b *Batch) fillMessages(nowMs int64) (unsendable []move) {
	b.Messages, b.slotOf = make([]message.Delivery, 0, len(b.slots)), make([]int, 0, len(b.slots))
	for i := range b.slots {
		sl := &b.slots[i]
		switch {
		case !sl.Is(sl.member):
			unsendable = append(unsendable, move{i, "drop", nil})
		case sl.IsCorrupt():
			sl.BuryCorrupt(b.lease.store.Now().UnixMilli())
			unsendable = append(unsendable, move{i, "bury corrupt", sl.Encode()})
		case sl.IsExpired(nowMs):
			sl.Bury(message.ReasonExpired, nowMs)
			unsendable = append(unsendable, move{i, "bury", sl.Encode()})
		default:
			delivery := message.Delivery{
				Message: sl.Message, DueAt: record.TimeOf(sl.DueMs), DeliveryID: sl.DeliveryID(), Attempt: sl.Attempts + 1,
			}
			delivery.Due = message.At(delivery.DueAt)
			b.Messages, b.slotOf = append(b.Messages, delivery), append(b.slotOf, i)
		}
	}
	return unsendable
}

func (b *Batch) settle(ctx context.Context, moves []move) (Next, error) {
	args, left, err := b.settleArgs(moves)
	if err != nil {
		return Next{}, err
	}
	l := b.lease
	a, err := l.store.ns.RunOne(ctx, l.shard.Op(l.store.scripts.settle, b.topic, args...))
	switch {
	case err != nil:
		return Next{}, err
	case a.Code == script.Fenced:
		return Next{}, ErrLeaseLost
	case a.Code == script.Changed:
		return Next{}, errClaimChanged
	}
	for _, m := range moves {
		b.slots[m.slot].settled = true
	}
	if left == 0 {
		l.setOpen(b.token, false)
	}
	next, _ := scanNext(a)
	return next, nil
}

// settleArgs returns the arguments of settle.lua, and how many members stay in the claim.
func (b *Batch) settleArgs(moves []move) (args []any, left int, err error) {
	leaving := make([]bool, len(b.slots))
	for _, m := range moves {
		if leaving[m.slot] || b.slots[m.slot].settled {
			return nil, 0, fmt.Errorf("message %q is settled twice", b.slots[m.slot].ID)
		}
		leaving[m.slot] = true
	}
	// An order key is freed for the next claim once the last of its messages has left this one.
	var staying []record.Member
	skipKey := map[string]bool{}
	for i := range b.slots {
		if sl := &b.slots[i]; !sl.settled && !leaving[i] {
			staying, skipKey[sl.OrderKey] = append(staying, sl.member), true
		}
	}
	var restOfClaim []byte
	if len(staying) > 0 {
		restOfClaim = record.EncodeClaim(b.topic, staying)
	}
	var freedKeys []any
	for _, m := range moves {
		if key := b.slots[m.slot].OrderKey; key != "" && !skipKey[key] {
			freedKeys, skipKey[key] = append(freedKeys, key), true
		}
	}

	const fixedArgs = 8
	args = make([]any, fixedArgs, fixedArgs+2*len(moves)+len(freedKeys))
	acked := make([]byte, 0, len(moves)*(len(b.slots[0].member)+1))
	var others []any
	for _, m := range moves {
		if sl := &b.slots[m.slot]; m.action == "ack" {
			acked = record.AppendMember(acked, sl.member)
			args = append(args, string(sl.member.Ref()), m.record)
		} else {
			others = append(others, m.action, string(sl.member), m.record)
		}
	}
	ackCount := (len(args) - fixedArgs) / 2
	copy(args, []any{b.lease.owner, b.token, len(staying) + len(moves), restOfClaim, b.supersededCount, acked, ackCount, len(freedKeys)})
	return append(append(args, freedKeys...), others...), len(staying), nil
}
