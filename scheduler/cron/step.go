package cron

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

const (
	// grace is how overdue a tick may be when downtime ends, and still not be missed. It covers a restart.
	grace = 3 * time.Second
	// maxLag is how far a schedule may fall behind without downtime, on nodes
	// that can't keep up, before its ticks count as missed too.
	maxLag = 5 * time.Minute
)

// stepOf decides what a due schedule does next. Its shard last came back from downtime at resumedAt.
func stepOf(sc *redisstore.Schedule, resumedAt, now time.Time) (redisstore.Step, error) {
	ticks, err := ticksOf(sc)
	if err != nil {
		return redisstore.Step{}, err
	}
	step := redisstore.Step{Schedule: sc, Tick: sc.Next, ReviewedTo: sc.ReviewedTo}
	if sc.Next.After(now) && !sc.TicksAhead() {
		return redisstore.Step{Schedule: sc, Next: sc.Next, ReviewedTo: sc.ReviewedTo}, nil
	}
	if sc.Behind || now.Sub(sc.Next) > maxLag {
		resumedAt = now
	}
	if sc.Next.After(sc.ReviewedTo) && resumedAt.Sub(sc.Next) > grace {
		step.Tick, step.ReviewedTo = ticks.keepLatest(madeUp(sc.Missed), sc.Next, resumedAt), resumedAt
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

// madeUp returns how many missed ticks are made up for.
func madeUp(missed message.Missed) int {
	switch missed {
	case message.MissedSkip:
		return 0
	case message.MissedAll:
		return message.MaxCatchUp
	default:
		return 1
	}
}
