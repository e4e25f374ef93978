package redisstore

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/message"
)

// errClaimChanged means that Redis has lost some of its writes. A new lease recovers from that.
var errClaimChanged = fmt.Errorf("%w: a claim is not as it was left", ErrLeaseLost)

// Batch is a claim's messages. It is not safe for concurrent use.
type Batch struct {
	Messages []message.Delivery

	lease     *Lease
	token     string
	topic     string
	overtaken int64
	// slots has every member of the claim, and sound the place in it of each of Messages.
	slots []slot
	sound []int
}

type slot struct {
	record
	member  member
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
	// Reason is why it is buried.
	Reason message.Reason
}

// Faults returns how many failures have counted against a message, and when
// its last attempt ended. That time is zero before its first.
func (b *Batch) Faults(index int) (count int, lastAttempt time.Time) {
	r := &b.slots[b.sound[index]]
	if r.lastAttemptMs == 0 {
		return r.faults, time.Time{}
	}
	return r.faults, timeOf(r.lastAttemptMs)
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

// move is a settlement as settle.lua takes it. A "drop" only leaves the claim.
type move struct {
	slot   int
	action string
	record []byte
}

func (b *Batch) move(s Settlement, nowMs int64) move {
	place := b.sound[s.Index]
	r := b.slots[place].record // A copy, so that a second call starts from the same.
	if s.Action == Release {
		return move{place, "release", r.appendHeader(nil)}
	}
	r.attempts++
	if s.Action == Ack {
		r.finish(stateDelivered, nowMs)
		return move{place, "ack", r.encode()}
	}
	r.setError(s.Error)
	r.lastAttemptMs, r.maybeSent = nowMs, r.maybeSent || s.MaybeSent
	if s.Fault {
		r.faults++
	}
	if s.Action == Bury {
		r.bury(s.Reason, nowMs)
		return move{place, "bury", r.encode()}
	}
	r.movedMs = nowMs + ceilMs(s.Delay)
	return move{place, "retry", r.encode()}
}

// sift fills Messages with what can be sent, and returns the moves that dispose of the rest.
func (b *Batch) sift(nowMs int64) (unfit []move) {
	b.Messages, b.sound = make([]message.Delivery, 0, len(b.slots)), make([]int, 0, len(b.slots))
	for i := range b.slots {
		sl := &b.slots[i]
		switch {
		case !sl.is(sl.member):
			unfit = append(unfit, move{i, "drop", nil})
		case sl.damaged():
			sl.buryDamaged(b.lease.store.Now().UnixMilli())
			unfit = append(unfit, move{i, "bury damaged", sl.encode()})
		case sl.expired(nowMs):
			sl.bury(message.ReasonExpired, nowMs)
			unfit = append(unfit, move{i, "bury", sl.encode()})
		default:
			delivery := message.Delivery{
				Message: sl.Message, DueAt: timeOf(sl.dueMs), DeliveryID: sl.deliveryID(), Attempt: sl.attempts + 1,
			}
			delivery.Due = message.At(delivery.DueAt)
			b.Messages, b.sound = append(b.Messages, delivery), append(b.sound, i)
		}
	}
	return unfit
}

func (b *Batch) settle(ctx context.Context, moves []move) (Next, error) {
	args, left, err := b.settleArgs(moves)
	if err != nil {
		return Next{}, err
	}
	l := b.lease
	a, err := l.store.runOne(ctx, &op{script: l.store.scripts.settle, shard: l.shard, topic: b.topic, args: args})
	switch {
	case err != nil:
		return Next{}, err
	case a.code == codeFenced:
		return Next{}, ErrLeaseLost
	case a.code == codeChanged:
		return Next{}, errClaimChanged
	}
	for _, m := range moves {
		b.slots[m.slot].settled = true
	}
	if left == 0 {
		l.setOpen(b.token, false)
	}
	return Next{Untried: timeOf(a.numbers[0]), Retry: timeOf(a.numbers[1])}, nil
}

// settleArgs returns the item for settle.lua, and how many members stay in the claim.
func (b *Batch) settleArgs(moves []move) (args []any, left int, err error) {
	leaving := make([]bool, len(b.slots))
	for _, m := range moves {
		if leaving[m.slot] || b.slots[m.slot].settled {
			return nil, 0, fmt.Errorf("message %q is settled twice", b.slots[m.slot].ID)
		}
		leaving[m.slot] = true
	}
	var staying []member
	// An order key's lane stays shut until the last of its messages has left the claim.
	shut := map[string]bool{}
	for i := range b.slots {
		if sl := &b.slots[i]; !sl.settled && !leaving[i] {
			staying, shut[sl.OrderKey] = append(staying, sl.member), true
		}
	}
	var rest []byte
	if len(staying) > 0 {
		rest = appendClaim(nil, b.topic, staying)
	}
	var freed []any
	for _, m := range moves {
		if key := b.slots[m.slot].OrderKey; key != "" && !shut[key] {
			freed, shut[key] = append(freed, key), true
		}
	}

	const headArgs = 8
	args = make([]any, headArgs, headArgs+2*len(moves)+len(freed))
	acked := make([]byte, 0, len(moves)*(len(b.slots[0].member)+1))
	var others []any
	for _, m := range moves {
		if sl := &b.slots[m.slot]; m.action == "ack" {
			acked = appendPacked(acked, sl.member)
			args = append(args, string(sl.member.ref()), m.record)
		} else {
			others = append(others, m.action, string(sl.member), m.record)
		}
	}
	copy(args, []any{b.lease.owner, b.token, len(staying) + len(moves), rest, b.overtaken, acked, (len(args) - headArgs) / 2, len(freed)})
	return append(append(args, freed...), others...), len(staying), nil
}
