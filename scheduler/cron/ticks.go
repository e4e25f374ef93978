package cron

import (
	"sort"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
)

// ticks are the times of a spec between a schedule's start and end. The zero time stands for none.
type ticks struct {
	spec       *Spec
	start, end time.Time
	// first is the first tick of an @every, which gives the rest their phase.
	first time.Time
}

func ticksOf(sc *record.Schedule) (ticks, error) {
	spec, err := Parse(sc.Cron, sc.Timezone)
	if err != nil {
		return ticks{}, err
	}
	ts := ticks{spec: spec, start: sc.StartAt, end: sc.EndAt, first: sc.StartAt}
	if ts.first.IsZero() {
		ts.first = sc.TimedAt.Add(spec.every)
	}
	return ts, nil
}

// after returns the first tick later than t.
func (ts ticks) after(t time.Time) (tick time.Time) {
	if t.Before(ts.start) {
		t = ts.start.Add(-time.Nanosecond)
	}
	switch everyMs := ts.spec.every.Milliseconds(); {
	case everyMs == 0:
		tick = ts.spec.Next(t)
	case t.Before(ts.first):
		tick = ts.first
	default:
		passed := (t.UnixMilli()-ts.first.UnixMilli())/everyMs + 1
		tick = time.UnixMilli(ts.first.UnixMilli() + passed*everyMs)
	}
	if tick.IsZero() || !ts.end.IsZero() && tick.After(ts.end) {
		return time.Time{}
	}
	return tick.UTC()
}

// next is [ticks.after], but returns none if the schedule is paused or has had all its runs.
func (ts ticks) next(sc *record.Schedule, t time.Time) time.Time {
	if sc.Paused || sc.MaxRuns > 0 && sc.Runs >= sc.MaxRuns {
		return time.Time{}
	}
	return ts.after(t)
}

// keepLatest returns the tick to continue from, so that of the ticks from first to
// last only the latest count are made. It bisects, so its work doesn't grow with the ticks that it drops.
func (ts ticks) keepLatest(count int, first, last time.Time) time.Time {
	before := func(ms int) time.Time { return time.UnixMilli(first.UnixMilli() + int64(ms) - 1) }
	fewEnough := func(ms int) bool {
		tick := before(ms)
		for range count + 1 {
			if tick = ts.after(tick); tick.IsZero() || tick.After(last) {
				return true
			}
		}
		return false
	}
	if fewEnough(0) {
		return first
	}
	return ts.after(before(sort.Search(int(last.UnixMilli()-first.UnixMilli())+1, fewEnough)))
}
