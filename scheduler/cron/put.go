package cron

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// Put creates a schedule, or edits the one with its name. The same schedule again
// changes nothing, so a program can register its own at every start.
//
// No tick later than the call is sent as the old version. An edit keeps a pause. It
// also keeps the rhythm of an @every and the count of runs, unless it changes Cron, Timezone or StartAt.
func (t *Table) Put(ctx context.Context, schedule message.Schedule) (status message.ScheduleStatus, created bool, err error) {
	if err := schedule.Validate(); err != nil {
		return status, false, err
	}
	if _, err := Parse(schedule.Cron, schedule.Timezone); err != nil {
		return status, false, err
	}
	schedule = normalize(schedule)
	status, err = t.answer(t.store.EditSchedule(ctx, schedule.Name, func(old *record.Schedule, now time.Time) (*record.Schedule, error) {
		created = old == nil
		return edited(old, schedule, now)
	}))
	return status, created && err == nil, err
}

// normalize returns a schedule as it would come back from the store, so that the two can be compared.
func normalize(s message.Schedule) message.Schedule {
	s.Cron = strings.Join(strings.Fields(s.Cron), " ")
	s.Timezone, s.Missed = cmp.Or(strings.TrimSpace(s.Timezone), "UTC"), cmp.Or(s.Missed, message.MissedOnce)
	s.StartAt, s.EndAt = ceilMs(s.StartAt), s.EndAt.UTC()
	s.Message.TTL = (s.Message.TTL + time.Millisecond - 1).Truncate(time.Millisecond)
	return s
}

func ceilMs(t time.Time) time.Time {
	return t.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC()
}

// edited returns what to store when schedule is put over old, which may be nil.
func edited(old *record.Schedule, schedule message.Schedule, now time.Time) (*record.Schedule, error) {
	sc := record.Schedule{CreatedAt: ceilMs(now)}
	if old != nil && corruption(old) == nil {
		if same(&old.Schedule, &schedule) {
			return old, nil
		}
		sc = *old
	}
	retimed := !sameTiming(&sc.Schedule, &schedule)
	sc.Schedule = schedule
	sc.Version++
	if retimed {
		sc.TimedAt, sc.Runs, sc.Next = ceilMs(now), 0, time.Time{}
		sc.Behind, sc.LastError = false, ""
	}
	ticks, err := ticksOf(&sc)
	if err != nil {
		return nil, err
	}
	if retimed && ticks.after(now).IsZero() {
		return nil, &message.InvalidError{Field: "end_at", Detail: "the schedule has no run from now until then; use a later end, or none"}
	}
	// A tick that is overdue isn't lost to an edit: the new version makes it.
	from := now
	if !sc.Next.IsZero() {
		from = sc.Next.Add(-time.Nanosecond)
	}
	sc.Next = ticks.next(&sc, from)
	return &sc, nil
}

func sameTiming(a, b *message.Schedule) bool {
	return a.Cron == b.Cron && a.Timezone == b.Timezone && a.StartAt.Equal(b.StartAt)
}

func same(a, b *message.Schedule) bool {
	return sameTiming(a, b) && a.EndAt.Equal(b.EndAt) && a.MaxRuns == b.MaxRuns && a.Missed == b.Missed &&
		sameMessage(&a.Message, &b.Message)
}

// sameMessage compares by reflection, so that a new field can't be forgotten. Nil equals empty.
func sameMessage(a, b *message.Message) bool {
	other := reflect.ValueOf(*b)
	for field, x := range reflect.ValueOf(*a).Fields() {
		y := other.FieldByIndex(field.Index)
		bothEmpty := (x.Kind() == reflect.Slice || x.Kind() == reflect.Map) && x.Len()+y.Len() == 0
		if !bothEmpty && !reflect.DeepEqual(x.Interface(), y.Interface()) {
			return false
		}
	}
	return true
}
