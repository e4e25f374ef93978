package cron

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/message"
)

const (
	// grace is how overdue a tick may be at the end of a downtime, and still not count as
	// missed. It covers a node's restart.
	grace = 3 * time.Second
	// maxLag is how far a schedule may fall behind without downtime, on nodes
	// that can't keep up, before its ticks count as missed too.
	maxLag = 5 * time.Minute
)

// stepOf decides which tick a due schedule makes now, if any, and which comes next. Ticks
// before resumedAt, the end of the shard's last downtime, were missed, and the schedule's
// policy says how many of them are still made.
func stepOf(sc *record.Schedule, resumedAt, now time.Time) (schedules.Step, error) {
	ticks, err := ticksOf(sc)
	if err != nil {
		return schedules.Step{}, err
	}
	step := schedules.Step{Schedule: sc, Tick: sc.Next, ReviewedTo: sc.ReviewedTo}
	// The store hands schedules out a little early. One that skips missed ticks must wait.
	if sc.Next.After(now) && !sc.TicksAhead() {
		return schedules.Step{Schedule: sc, Next: sc.Next, ReviewedTo: sc.ReviewedTo}, nil
	}
	if sc.Behind || now.Sub(sc.Next) > maxLag {
		resumedAt = now
	}
	// The policy has been applied up to ReviewedTo already.
	if sc.Next.After(sc.ReviewedTo) && resumedAt.Sub(sc.Next) > grace {
		step.Tick, step.ReviewedTo = ticks.keepLatest(catchUpCount(sc.Missed), sc.Next, resumedAt), resumedAt
		if step.Tick.IsZero() || step.Tick.After(resumedAt) {
			step.Tick, step.Next = time.Time{}, step.Tick
			return step, nil
		}
	}
	counted := *sc
	counted.Runs++
	step.Next = ticks.next(&counted, step.Tick)
	return step, nil
}

func catchUpCount(missed message.Missed) int {
	switch missed {
	case message.MissedSkip:
		return 0
	case message.MissedAll:
		return message.MaxCatchUp
	default:
		return 1
	}
}
