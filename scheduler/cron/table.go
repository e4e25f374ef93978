package cron

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/message"
)

// listedRuns is how many coming ticks a status has.
const listedRuns = 5

// Get returns a schedule.
func (t *Table) Get(ctx context.Context, name string) (message.ScheduleStatus, error) {
	sc, err := t.store.Schedule(ctx, name)
	if err == nil && sc == nil {
		err = notFound(name)
	}
	return t.answer(sc, err)
}

// List returns schedules by name. A limit of zero means [message.DefaultPageSize],
// and cursor is empty, or the NextCursor of the page before.
func (t *Table) List(ctx context.Context, limit int, cursor string) (message.SchedulePage, error) {
	position, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return message.SchedulePage{}, schedules.ErrCursor
	}
	schedules, next, err := t.store.Schedules(ctx, string(position), cmp.Or(limit, message.DefaultPageSize))
	page := message.SchedulePage{NextCursor: base64.RawURLEncoding.EncodeToString([]byte(next))}
	for _, sc := range schedules {
		page.Schedules = append(page.Schedules, t.status(sc))
	}
	return page, err
}

// Pause stops a schedule's ticks. Those that fall into the pause are never made up for.
func (t *Table) Pause(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return t.setPaused(ctx, name, true)
}

// Resume continues with the first tick after now.
func (t *Table) Resume(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return t.setPaused(ctx, name, false)
}

func (t *Table) setPaused(ctx context.Context, name string, paused bool) (message.ScheduleStatus, error) {
	return t.answer(t.store.EditSchedule(ctx, name, func(old *record.Schedule, now time.Time) (*record.Schedule, error) {
		if old == nil {
			return nil, notFound(name)
		}
		if old.Paused == paused {
			return old, nil
		}
		sc := *old
		sc.Paused, sc.Behind, sc.LastError = paused, false, ""
		ticks, err := ticksOf(&sc)
		if err != nil {
			return nil, cmp.Or(corruption(old), err)
		}
		sc.Next = ticks.next(&sc, now)
		return &sc, nil
	}))
}

// Delete removes a schedule, and returns it as it was. No tick later than the
// call is sent. Earlier ticks are ordinary messages by then, and are still delivered.
func (t *Table) Delete(ctx context.Context, name string) (message.ScheduleStatus, error) {
	var deleted *record.Schedule
	_, err := t.store.EditSchedule(ctx, name, func(old *record.Schedule, _ time.Time) (*record.Schedule, error) {
		deleted = old
		if old == nil {
			return nil, notFound(name)
		}
		return nil, nil
	})
	status, err := t.answer(deleted, err)
	status.Next = nil
	return status, err
}

// RunNow sends a schedule's message once, at once, even if the schedule is
// paused or finished. This is not a tick: the next tick and the count of runs stay as they are.
func (t *Table) RunNow(ctx context.Context, name string) (message.Status, error) {
	sc, err := t.store.Schedule(ctx, name)
	switch {
	case err != nil:
		return message.Status{}, err
	case sc == nil:
		return message.Status{}, notFound(name)
	case corruption(sc) != nil:
		return message.Status{}, corruption(sc)
	}
	m := sc.Message
	m.ID, m.Due = fmt.Sprintf("schedule:%s:%d:now-%s", name, sc.Version, message.NewID()), message.After(0)
	result := t.store.Submit(ctx, m)[0]
	return result.Status, result.Err
}

func notFound(name string) error {
	return fmt.Errorf("%w: no schedule has the name %q", message.ErrNotFound, name)
}

// corruption returns an error for a schedule of which the store could read only the name.
func corruption(sc *record.Schedule) error {
	if sc.Version > 0 {
		return nil
	}
	return &message.InvalidError{Field: "name", Detail: sc.LastError}
}

func (t *Table) answer(sc *record.Schedule, err error) (message.ScheduleStatus, error) {
	if err != nil {
		return message.ScheduleStatus{}, err
	}
	return t.status(sc), nil
}

// status describes a schedule, with its next few ticks. Ticks that were missed aren't listed.
func (t *Table) status(sc *record.Schedule) message.ScheduleStatus {
	status := message.ScheduleStatus{
		Schedule: sc.Schedule, State: message.ScheduleActive, Version: sc.Version,
		CreatedAt: sc.CreatedAt, Runs: sc.Runs, LastError: sc.LastError,
	}
	status.LastRunAt, status.LastRunID = sc.LastRun()
	switch {
	case corruption(sc) != nil:
		status.State = message.ScheduleDamaged
	case sc.Paused:
		status.State = message.SchedulePaused
	case sc.Next.IsZero():
		status.State = message.ScheduleFinished
	}
	ticks, err := ticksOf(sc)
	if err != nil {
		status.LastError = cmp.Or(sc.LastError, err.Error())
		return status
	}
	coming, next := *sc, sc.Next
	if now := t.store.Now(); !next.IsZero() && now.Sub(next) > grace {
		next = ticks.after(now)
	}
	for ; !next.IsZero() && len(status.Next) < listedRuns; next = ticks.next(&coming, next) {
		status.Next = append(status.Next, next)
		coming.Runs++
	}
	return status
}
