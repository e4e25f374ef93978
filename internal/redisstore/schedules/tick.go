package schedules

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

const (
	// retryRefusedAfter is how long a tick waits that could not be stored.
	retryRefusedAfter = 5 * time.Second
	// maxTickIDs is how many ids a tick tries before it waits.
	maxTickIDs = 8
)

var errTickIDsTaken = errors.New("other messages have every id that the next tick could take; cancel them, and give your own messages other ids")

// Ticker is the part of a table that makes ticks, for every topic.
type Ticker struct{ table *Table }

// Ticker returns the table's ticker.
func (t *Table) Ticker() Ticker { return Ticker{t} }

// Due are the schedules of one shard whose next ticks should be made now.
type Due struct {
	Schedules []*record.Schedule
	// ResumedAt is when the shard last began to make ticks after downtime, and Now is Redis's time.
	ResumedAt, Now time.Time
	// AskAt is when more will be due, apart from these. It can be far off.
	AskAt time.Time
}

// TakeSchedules returns a bounded number of a shard's schedules, a little before their next
// ticks. Other callers don't get them for a second, in which they should be passed to
// [Ticker.Tick]. A shard that has made no tick for the length of downtime counts as having been down.
//
// With an error about some schedules, it still returns the rest.
func (k Ticker) TakeSchedules(ctx context.Context, shard int, downtime time.Duration) (Due, error) {
	t := k.table
	op := t.ns.Shards[shard].Op(t.take, "", len(t.ns.Shards), downtime.Milliseconds())
	if err := t.ns.Run(ctx, []*script.Op{op}); err != nil {
		return Due{}, err
	}
	var resumedMs, askMs int64
	a := op.Answer.Scan(&resumedMs, &askMs)
	due := Due{ResumedAt: record.TimeOf(resumedMs), Now: a.Now, AskAt: time.UnixMilli(askMs)}
	var errs []error
	for a.More() {
		var name, raw string
		a = a.Scan(&name, &raw)
		switch sc, err := record.DecodeSchedule(name, raw, shard, a.Now); {
		case err != nil:
			errs = append(errs, err)
		case sc.Read.Corrupt:
			errs = append(errs, fmt.Errorf("schedule %q: %s", name, sc.LastError))
		case sc.Provisional:
			_, err = t.resolve(ctx, name)
			errs = append(errs, err)
		default:
			due.Schedules = append(due.Schedules, sc)
		}
	}
	return due, errors.Join(errs...)
}

// WatchSchedules passes a shard's number to a function that doesn't block, when
// it may have a tick sooner than was known, until ctx ends. Such hints can be lost.
func (k Ticker) WatchSchedules(ctx context.Context, receive func(shard int)) {
	shardOf := map[string]int{}
	for i, sh := range k.table.ns.Shards {
		shardOf[sh.Upcoming] = i
	}
	connect.Subscribe(ctx, k.table.ns.Redis, slices.Sorted(maps.Keys(shardOf)), func(channel, _ string) { receive(shardOf[channel]) })
}

// Step moves a schedule on.
type Step struct {
	// Schedule is as it was taken.
	Schedule *record.Schedule
	// Tick is the time of the tick to make, or zero for none.
	Tick time.Time
	// Next and ReviewedTo are the schedule's new ones.
	Next, ReviewedTo time.Time
}

// tick names the step's tick, given how many of its ids were found to be in use.
func (step Step) tick(idsTried int) record.Tick {
	return record.Tick{Version: step.Schedule.Version + idsTried, At: step.Tick.UTC()}
}

// Tick takes each step, unless its schedule has changed since it was taken. One
// script stores the message and moves the schedule on, so a tick is made exactly
// once. If another message has a tick's id, the tick takes the id of the next
// version. A tick that can't be stored, as past its topic's quota, is held back,
// and its schedule says why.
func (k Ticker) Tick(ctx context.Context, steps []Step) error {
	var errs []error
	for idsTried := 0; len(steps) > 0; idsTried++ {
		var err error
		steps, err = k.table.trySteps(ctx, steps, idsTried)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// trySteps returns the steps whose ticks need yet another id.
func (t *Table) trySteps(ctx context.Context, steps []Step, idsTried int) (again []Step, err error) {
	records := make([]*record.Record, len(steps))
	var ticking []int
	for i, step := range steps {
		if !step.Tick.IsZero() {
			records[i], ticking = t.tickRecord(step.Schedule, step.tick(idsTried)), append(ticking, i)
		}
	}
	reservations := t.config.Quotas.Reserve(ctx, records, ticking)
	defer t.config.Quotas.Release(reservations)
	ops := make([]*script.Op, 0, len(steps))
	storing := map[*script.Op]Step{}
	var errs []error
	for i, step := range steps {
		var refusal error
		switch r := records[i]; {
		case r == nil:
		case idsTried == maxTickIDs:
			refusal = errTickIDsTaken
		case !reservations.Of(r.Topic).Take():
			refusal = reservations.Of(r.Topic).Refusal
		}
		op, err := t.tickOp(step, step.tick(idsTried), records[i], refusal)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		ops = append(ops, op)
		if records[i] != nil && refusal == nil {
			storing[op] = step
		}
	}
	errs = append(errs, t.ns.Run(ctx, ops))
	for op, step := range storing {
		if op.Err == nil && op.Answer.Code == script.Exists {
			again = append(again, step)
			continue
		}
		reservations.Of(op.Topic).Stored++ // If that is one too many, the next recount corrects it.
		if op.Err == nil && op.Answer.Code == script.Done {
			t.config.Accepted(op.Topic, 1)
		}
	}
	return again, errors.Join(errs...)
}

// tickRecord returns a tick's message. Nothing in its delivery id is random or depends on
// when it is made, so a tick that Redis forgets, and that is made again, is known as a repeat.
func (t *Table) tickRecord(sc *record.Schedule, tick record.Tick) *record.Record {
	m := sc.Message
	m.ID, m.Due = tick.ID(sc.Name), message.At(tick.At)
	r := record.New(&m)
	r.CreatedMs = tick.At.UnixMilli()
	// The namespace and the time of creation tell it from a tick of another schedule with this name.
	origin := sha256.Sum256(fmt.Appendln(nil, t.ns.Name, sc.CreatedAt.UnixMilli(), m.Topic, m.ID))
	copy(r.Nonce.Origin(), origin[:])
	return r
}

// tickOp returns the op for a step. r is nil if the step makes no tick. With a refusal,
// the schedule stays where it is, and only notes why.
func (t *Table) tickOp(step Step, tick record.Tick, r *record.Record, refusal error) (*script.Op, error) {
	sc := *step.Schedule
	var next, retakeAt time.Time
	if refusal != nil {
		sc.Behind, sc.LastError, retakeAt = true, refusal.Error(), sc.Read.At.Add(retryRefusedAfter)
	} else {
		sc.Behind, sc.LastError, sc.Next, sc.ReviewedTo, next = false, "", step.Next, step.ReviewedTo, step.Next
		if !sc.TicksAhead() {
			next, retakeAt = time.Time{}, step.Next
		}
	}
	op := t.ns.Shards[sc.Read.Shard].Op(t.tick, sc.Message.Topic, "", "", "", "", "") // No message.
	if refusal == nil && r != nil {
		past, future := splitFutureTicks(&sc)
		sc.Recent = slices.Concat(past.Recent[max(len(past.Recent)-1, 0):], future, []record.Tick{tick})
		sc.Runs++
		op = t.ns.EnqueueOp(t.tick, r)
	}
	encoded, err := sc.Encode()
	op.Args = append([]any{sc.Name, sc.Read.Revision, encoded, record.CeilUnixMs(next), record.CeilUnixMs(retakeAt)}, op.Args...)
	op.SizeBytes += len(encoded)
	return op, err
}
