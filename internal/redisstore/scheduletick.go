package redisstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// retryHeldTickAfter is how long a tick waits that could not be stored.
	retryHeldTickAfter = 5 * time.Second
	// maxTickIDs is how many ids a tick tries before it waits.
	maxTickIDs = 8
)

var errTickIDsTaken = errors.New("other messages have every id that the next tick could take; cancel them, and give your own messages other ids")

// DueSchedules are those of one shard whose next ticks should be made now.
type DueSchedules struct {
	Schedules []*Schedule
	// ResumedAt is when the shard last began to make ticks after a gap, and Now is Redis's time.
	ResumedAt, Now time.Time
	// AskAt is when more will be due, apart from these. It can be far off.
	AskAt time.Time
}

// TakeSchedules returns a bounded number of a shard's schedules, a little before
// their next ticks. Other callers don't get them for a second, in which they
// should be passed to [Store.Tick]. gap is the shortest time without a tick that moves ResumedAt.
//
// With an error about some schedules, it still returns the rest.
func (s *Store) TakeSchedules(ctx context.Context, shard int, gap time.Duration) (DueSchedules, error) {
	o := &op{script: s.scripts.takeSchedules, shard: s.shards[shard], args: []any{len(s.shards), gap.Milliseconds()}}
	if err := s.run(ctx, []*op{o}); err != nil {
		return DueSchedules{}, err
	}
	due := DueSchedules{ResumedAt: timeOf(o.answer.numbers[0]), Now: o.answer.now, AskAt: time.UnixMilli(o.answer.numbers[1])}
	var errs []error
	for pair := range slices.Chunk(o.answer.texts, 2) {
		switch sc, err := decodeSchedule(o, pair[0], pair[1]); {
		case err != nil:
			errs = append(errs, err)
		case sc.damaged:
			errs = append(errs, fmt.Errorf("schedule %q: %s", sc.Name, sc.LastError))
		case sc.unsettled:
			_, err = s.settleSchedule(ctx, sc.Name)
			errs = append(errs, err)
		default:
			due.Schedules = append(due.Schedules, sc)
		}
	}
	return due, errors.Join(errs...)
}

// Step moves a schedule on.
type Step struct {
	// Schedule is as it was taken.
	Schedule *Schedule
	// Tick is the time of the tick to make, or zero for none.
	Tick time.Time
	// Next and ReviewedTo are the schedule's new ones.
	Next, ReviewedTo time.Time
}

// Tick takes each step, unless its schedule has changed since it was taken. One
// script stores the message and moves the schedule on, so a tick is made exactly
// once. If another message has a tick's id, the tick takes the id of the next
// version. A tick that can't be stored, as past its topic's quota, is held back,
// and its schedule says why.
func (s *Store) Tick(ctx context.Context, steps []Step) error {
	var errs []error
	for idsTried := 0; len(steps) > 0; idsTried++ {
		var err error
		steps, err = s.tick(ctx, steps, idsTried)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// tick returns the steps whose ticks need yet another id.
func (s *Store) tick(ctx context.Context, steps []Step, idsTried int) (again []Step, err error) {
	records := make([]*record, len(steps))
	var ticking []int
	for i, step := range steps {
		if !step.Tick.IsZero() {
			records[i], ticking = s.tickRecord(step.Schedule, step.tick(idsTried)), append(ticking, i)
		}
	}
	intakes := s.intakes(ctx, records, ticking)
	ops := make([]*op, 0, len(steps))
	storing := map[*op]Step{}
	var errs []error
	for i, step := range steps {
		var refusal error
		switch r := records[i]; {
		case r == nil:
		case idsTried == maxTickIDs:
			refusal = errTickIDsTaken
		default:
			refusal = intakes.of(r.Topic).takeOne()
		}
		o, err := s.tickOp(step, step.tick(idsTried), records[i], refusal)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if ops = append(ops, o); records[i] != nil && refusal == nil {
			storing[o] = step
		}
	}
	errs = append(errs, s.run(ctx, ops))
	for o, step := range storing {
		switch {
		case o.err != nil:
		case o.answer.code == codeDone:
			s.options.Observer.Accepted(o.topic, 1)
		case o.answer.code == codeExists:
			intakes.of(o.topic).stored--
			again = append(again, step)
		}
	}
	for _, in := range intakes {
		s.admitted(in.admission, in.stored)
	}
	return again, errors.Join(errs...)
}

// tick names the step's tick, once so many of its ids have been found in use.
func (step Step) tick(idsTried int) tick {
	return tick{step.Schedule.Version + idsTried, step.Tick.UTC()}
}

// takeOne uses up the room for one message, or returns why there is none.
func (in *intake) takeOne() error {
	if in.stored == in.granted {
		return in.refusal
	}
	in.stored++
	return nil
}

// tickRecord returns a tick's message. Nothing in its delivery id is random or depends on
// when it is made, so a tick that Redis forgets, and that is made again, is known as a repeat.
func (s *Store) tickRecord(sc *Schedule, t tick) *record {
	m := sc.Message
	m.ID, m.Due = tickID(sc.Name, t), message.At(t.At)
	r := newRecord(&m)
	r.createdMs = t.At.UnixMilli()
	// The namespace and the time of creation tell it from a tick of another schedule with this name.
	origin := sha256.Sum256(fmt.Appendln(nil, s.options.Namespace, sc.CreatedAt.UnixMilli(), m.Topic, m.ID))
	copy(r.nonce[:offsetChecksum], origin[:])
	return r
}

func (s *Store) tickOp(step Step, t tick, r *record, refusal error) (*op, error) {
	sc := *step.Schedule
	o := &op{script: s.scripts.tick, shard: sc.shard, topic: sc.Message.Topic, args: []any{"", "", "", "", ""}}
	var next, retakeAt time.Time
	if refusal != nil {
		sc.Behind, sc.LastError, retakeAt = true, refusal.Error(), sc.readAt.Add(retryHeldTickAfter)
	} else {
		sc.Behind, sc.LastError, sc.Next, sc.ReviewedTo, next = false, "", step.Next, step.ReviewedTo, step.Next
		if !sc.TicksAhead() {
			next, retakeAt = time.Time{}, step.Next
		}
	}
	if refusal == nil && r != nil {
		past, ahead := sc.asRead()
		sc.recent = slices.Concat(past.recent[max(len(past.recent)-1, 0):], ahead, []tick{t})
		sc.Runs++
		o = s.scheduleOp(s.scripts.tick, r)
	}
	encoded, err := sc.encode()
	o.args = append([]any{sc.Name, sc.revision, encoded, msOrZero(next), msOrZero(retakeAt)}, o.args...)
	o.sizeBytes += len(encoded)
	return o, err
}

// countedFromTick lengthens the time for which a cancel of a coming tick is
// remembered, so that it can't run out before the tick is made. Any other id gets it as it is.
func (s *Store) countedFromTick(id string, remember time.Duration) time.Duration {
	atMs, err := strconv.ParseInt(id[strings.LastIndexByte(id, ':')+1:], 10, 64)
	if err != nil || scheduleOfTick(id) == "" {
		return remember
	}
	wait := min(max(time.UnixMilli(atMs).Sub(s.Now()), 0), message.MaxDelay)
	return min(wait+remember, message.MaxDelay)
}

// WatchSchedules passes a shard's number to a function that doesn't block, when
// it may have a tick sooner than was known, until ctx ends. Such hints can be lost.
func (s *Store) WatchSchedules(ctx context.Context, receive func(shard int)) {
	hints := map[string]Hint{}
	for i, sh := range s.shards {
		hints[sh.upcoming()] = Hint{Shard: i}
	}
	s.watch(ctx, hints, func(hint Hint) { receive(hint.Shard) })
}
