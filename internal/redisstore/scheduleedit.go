package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// An unsettled schedule is left to its editor for settleWithin, and then any node
// settles it. The editor must be done moving it well before, or start again.
const (
	settleWithin = 3 * time.Second
	moveWithin   = 2 * time.Second
	// awaitMoveEvery paces another editor, which waits for the move.
	awaitMoveEvery = 10 * time.Millisecond
)

// errScheduleChanged means that a write was refused, and must be worked out again from a new read.
var errScheduleChanged = errors.New("the schedule has changed")

// ScheduleEdit says what a schedule becomes: nil to delete it, old itself to leave
// it, or else a changed copy. old is nil if there is none, and now is Redis's time.
type ScheduleEdit func(old *Schedule, now time.Time) (*Schedule, error)

// EditSchedule changes a schedule atomically, and returns the edit's result. It
// may call edit several times. Ticks that were made ahead are withdrawn by the
// same script, so none that is later than the edit is sent as it was.
func (s View) EditSchedule(ctx context.Context, name string, edit ScheduleEdit) (*Schedule, error) {
	for {
		found, err := s.settleSchedule(ctx, name)
		if err != nil {
			return nil, err
		}
		if result, err := s.editSchedule(ctx, name, found, edit); !errors.Is(err, errScheduleChanged) {
			return result, err
		}
	}
}

func (s View) editSchedule(ctx context.Context, name string, found foundSchedules, edit ScheduleEdit) (*Schedule, error) {
	var stored, old *Schedule
	now := found.now
	if copies := found.copies[name]; len(copies) > 0 {
		if stored = copies[0]; s.scope.Contains(stored.Message.Topic) {
			old, _ = stored.asRead()
			now = stored.readAt
		}
	}
	result, err := edit(old, now)
	switch {
	case err != nil || result == old:
		return result, err
	case stored != nil && old == nil:
		return nil, fmt.Errorf("%w: a schedule on another topic has the name %q; use another name", message.ErrConflict, name)
	case result == nil:
		return nil, s.rewrite(ctx, stored, nil)
	}
	if old == nil || result.Version != old.Version {
		if err := s.checkSchedule(result, old == nil, found); err != nil {
			return nil, err
		}
	}
	if stored != nil && stored.shard == s.scheduleShard(result) {
		return result, s.rewrite(ctx, stored, result)
	}
	return result, s.place(ctx, stored, *result)
}

func (s *Store) checkSchedule(sc *Schedule, isNew bool, found foundSchedules) error {
	total := 0
	for _, count := range found.counts {
		total += count
	}
	if isNew && total >= message.MaxSchedules {
		return fmt.Errorf("%w: a namespace may have %d schedules; delete some", message.ErrQuota, message.MaxSchedules)
	}
	if err := sc.Validate(); err != nil {
		return err
	}
	m := sc.Message
	m.Due = message.After(0)
	_, err := s.accept(&m)
	return err
}

// place writes a schedule to a shard that doesn't have it: it is new, or has another
// order key than the stored one. That takes several scripts, any of which may be the
// last to run. So each copy is unsettled meanwhile, and makes no tick.
func (s View) place(ctx context.Context, stored *Schedule, sc Schedule) error {
	var staleAt time.Time
	if stored != nil && !stored.damaged {
		stopped, _ := stored.asRead()
		staleAt = s.Now().Add(moveWithin).Truncate(time.Millisecond)
		stopped.unsettled, stopped.leavesBy = true, staleAt
		if err := s.rewrite(ctx, stored, stopped); err != nil {
			return err
		}
	}
	sc.unsettled = true
	if err := s.write(ctx, &Schedule{Schedule: sc.Schedule, shard: s.scheduleShard(&sc)}, &sc, staleAt, nil); err != nil {
		return err
	}
	found, err := s.settleSchedule(ctx, sc.Name)
	if copies := found.copies[sc.Name]; err == nil && len(copies) > 0 && !s.scope.Contains(copies[0].Message.Topic) {
		return errScheduleChanged // Another tenant has taken the name meanwhile.
	}
	return err
}

// settleSchedule deletes all but the newest copy of a name, lets that one tick, and returns what is left.
func (s *Store) settleSchedule(ctx context.Context, name string) (foundSchedules, error) {
	for {
		found, err := s.findSchedules(ctx, s.scripts.confirmSchedule, name)
		switch copies := found.copies[name]; {
		case err != nil:
		case len(copies) > 1:
			err = s.rewrite(ctx, copies[1], nil)
		case len(copies) == 1 && copies[0].readAt.Before(copies[0].leavesBy):
			// Its successor may yet come, and would repeat any tick and undo any edit made here.
			select {
			case <-time.After(awaitMoveEvery):
			case <-ctx.Done():
				err = ctx.Err()
			}
		case len(copies) == 1 && copies[0].unsettled:
			settled := *copies[0]
			settled.settle()
			err = s.rewrite(ctx, copies[0], &settled)
		default:
			return found, nil
		}
		if err != nil && !errors.Is(err, errScheduleChanged) {
			return found, err
		}
	}
}

// rewrite puts a schedule, or nothing, in the place of one that was read.
func (s *Store) rewrite(ctx context.Context, stored, sc *Schedule) error {
	var staleAt time.Time
	_, ahead := stored.asRead()
	if len(ahead) > 0 {
		staleAt = ahead[0].At // From then on it may have been sent, and counts as a run.
	}
	return s.write(ctx, stored, sc, staleAt, ahead)
}

func (s *Store) write(ctx context.Context, stored, sc *Schedule, staleAt time.Time, withdrawn []tick) (err error) {
	var encoded []byte
	var next, retakeAt time.Time
	if sc != nil {
		if encoded, err = sc.encode(); err != nil {
			return err
		}
		if next = sc.Next; sc.unsettled {
			next, retakeAt = time.Time{}, s.Now().Add(settleWithin)
		}
	}
	var refs strings.Builder
	for _, t := range withdrawn {
		refs.WriteString(string(newRef(tickID(stored.Name, t), stored.Message.OrderKey)) + "\n")
	}
	a, err := s.gatherOne(ctx, &op{
		script: s.scripts.editSchedule, shard: stored.shard, topic: stored.Message.Topic, sizeBytes: len(encoded),
		args: []any{stored.Name, stored.revision, encoded, msOrZero(next), msOrZero(retakeAt), msOrZero(staleAt), refs.String()},
	})
	if err == nil && a.code != codeDone {
		return errScheduleChanged
	}
	return err
}

// scheduleShard is the shard of a schedule and of its ticks.
func (s *Store) scheduleShard(sc *Schedule) *shard {
	return s.shardFor(cmp.Or(sc.Message.OrderKey, sc.Name))
}
