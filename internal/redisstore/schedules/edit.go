package schedules

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// A provisional schedule is left to its editor for confirmWithin, and then any node confirms it.
// An editor that moves a schedule to another shard must be done well before that, or start again.
const (
	confirmWithin = 3 * time.Second
	moveWithin    = 2 * time.Second
	// awaitMoveEvery paces another editor, which waits for the move.
	awaitMoveEvery = 10 * time.Millisecond
)

// errChanged means that a write was refused, and must be worked out again from a new read.
var errChanged = errors.New("the schedule has changed")

// Edit says what a schedule becomes: nil to delete it, old itself to leave it, or
// else a changed copy. old is nil if there is none, and now is Redis's time.
type Edit func(old *record.Schedule, now time.Time) (*record.Schedule, error)

// EditSchedule changes a schedule atomically, and returns the edit's result. It
// may call edit several times. Ticks that were made ahead are withdrawn by the
// same script, so none that is later than the edit is sent as it was.
func (e Editor) EditSchedule(ctx context.Context, name string, edit Edit) (*record.Schedule, error) {
	for {
		found, err := e.table.resolve(ctx, name)
		if err != nil {
			return nil, err
		}
		if result, err := e.tryEdit(ctx, name, found, edit); !errors.Is(err, errChanged) {
			return result, err
		}
	}
}

func (e Editor) tryEdit(ctx context.Context, name string, found lookup, edit Edit) (*record.Schedule, error) {
	// stored is what Redis has under the name, and old is what the caller may see of that.
	var stored, old *record.Schedule
	now := found.now
	if copies := found.copies[name]; len(copies) > 0 {
		stored = copies[0]
	}
	if stored != nil && e.scope.Contains(stored.Message.Topic) {
		old, _ = splitFutureTicks(stored)
		now = stored.Read.At
	}
	result, err := edit(old, now)
	switch {
	case err != nil || result == old:
		return result, err
	case result == nil:
		return nil, e.table.rewrite(ctx, stored, nil)
	case !e.scope.Contains(result.Message.Topic):
		return nil, namespace.CheckScope(e.scope, result.Message.Topic)
	case stored != nil && old == nil:
		return nil, fmt.Errorf("%w: a schedule on another topic has the name %q; use another name", message.ErrConflict, name)
	}
	if old == nil || result.Version != old.Version {
		result.Unknown = nil // A new definition replaces all of the old, even what this release can't read.
		if err := e.table.check(result, old == nil, found); err != nil {
			return nil, err
		}
	}
	if stored != nil && stored.Read.Shard == e.table.ns.Shards.OfSchedule(result).Index {
		return result, e.table.rewrite(ctx, stored, result)
	}
	return result, e.writeToNewShard(ctx, stored, *result)
}

func (t *Table) check(sc *record.Schedule, isNew bool, found lookup) error {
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
	return t.config.Check(&m)
}

// writeToNewShard stores a schedule that is new, or has another order key than the stored
// one. That takes several scripts, any of which may be the last to run. So each copy is
// provisional meanwhile, and makes no tick.
func (e Editor) writeToNewShard(ctx context.Context, stored *record.Schedule, sc record.Schedule) error {
	t := e.table
	var deadline time.Time
	if stored != nil && !stored.Read.Corrupt {
		stopped, _ := splitFutureTicks(stored)
		deadline = t.ns.Now().Add(moveWithin).Truncate(time.Millisecond)
		stopped.Provisional, stopped.LeavesBy = true, deadline
		if err := t.rewrite(ctx, stored, stopped); err != nil {
			return err
		}
	}
	sc.Provisional = true
	absent := &record.Schedule{Schedule: sc.Schedule, Read: record.ScheduleRead{Shard: t.ns.Shards.OfSchedule(&sc).Index}}
	if err := t.write(ctx, absent, &sc, deadline, nil); err != nil {
		return err
	}
	found, err := t.resolve(ctx, sc.Name)
	if copies := found.copies[sc.Name]; err == nil && len(copies) > 0 && !e.scope.Contains(copies[0].Message.Topic) {
		return errChanged // A caller with another scope has taken the name meanwhile.
	}
	return err
}

// resolve deletes all but the newest copy of a name, confirms that one, and returns what is left.
func (t *Table) resolve(ctx context.Context, name string) (lookup, error) {
	for {
		found, err := t.find(ctx, t.readDurably, name)
		switch copies := found.copies[name]; {
		case err != nil:
		case len(copies) > 1:
			err = t.rewrite(ctx, copies[1], nil)
		case len(copies) == 1 && copies[0].Read.At.Before(copies[0].LeavesBy):
			// The new copy may yet come, and would repeat any tick and undo any edit made here.
			wait.Sleep(ctx, awaitMoveEvery)
			err = ctx.Err()
		case len(copies) == 1 && copies[0].Provisional:
			confirmed := *copies[0]
			confirmed.Confirm()
			err = t.rewrite(ctx, copies[0], &confirmed)
		default:
			return found, nil
		}
		if err != nil && !errors.Is(err, errChanged) {
			return found, err
		}
	}
}

// rewrite puts a schedule, or nothing, in the place of one that was read.
func (t *Table) rewrite(ctx context.Context, stored, sc *record.Schedule) error {
	var deadline time.Time
	_, future := splitFutureTicks(stored)
	if len(future) > 0 {
		deadline = future[0].At // From then on that tick may have been sent, and counts as a run.
	}
	return t.write(ctx, stored, sc, deadline, future)
}

// write fails with errChanged if the stored schedule has changed, or if a deadline is given and has passed.
func (t *Table) write(ctx context.Context, stored, sc *record.Schedule, deadline time.Time, withdrawn []record.Tick) (err error) {
	var encoded []byte
	var next, retakeAt time.Time
	if sc != nil {
		if encoded, err = sc.Encode(); err != nil {
			return err
		}
		next = sc.Next
		if sc.Provisional {
			next, retakeAt = time.Time{}, t.ns.Now().Add(confirmWithin)
		}
	}
	var refs strings.Builder
	for _, tick := range withdrawn {
		refs.WriteString(string(record.NewRef(tick.ID(stored.Name), stored.Message.OrderKey)) + "\n")
	}
	op := t.ns.Shards[stored.Read.Shard].Op(t.edit, stored.Message.Topic, stored.Name, stored.Read.Revision, encoded,
		record.CeilUnixMs(next), record.CeilUnixMs(retakeAt), record.CeilUnixMs(deadline), refs.String())
	op.SizeBytes = len(encoded)
	a, err := t.ns.CoalesceOne(ctx, op)
	if err == nil && a.Code != script.Done {
		return errChanged
	}
	return err
}
