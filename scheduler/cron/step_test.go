package cron

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// catchUp steps a schedule until it has caught up, and returns its ticks.
func catchUp(t *testing.T, sc record.Schedule, resumedAt, now time.Time) (made []time.Time) {
	for !sc.Next.IsZero() && !sc.Next.After(now) {
		step, err := stepOf(&sc, resumedAt, now)
		require.NoError(t, err)
		if !step.Tick.IsZero() {
			made, sc.Runs = append(made, step.Tick), sc.Runs+1
		}
		sc.Next, sc.ReviewedTo = step.Next, step.ReviewedTo
	}
	return made
}

func TestTheLatestMissedTicksAreMadeUpToTheCap(t *testing.T) {
	first := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	now := first.AddDate(10, 6, 0)
	for name, c := range map[string]struct {
		message.Schedule
		count int
		last  time.Time
	}{
		"ten years of seconds": {message.Schedule{Cron: "* * * * * *", Missed: message.MissedAll}, message.MaxCatchUp, now},
		"@every":               {message.Schedule{Cron: "@every 1m", Missed: message.MissedAll, StartAt: first}, message.MaxCatchUp, now},
		"dense, then nothing":  {message.Schedule{Cron: "* * * * 1 *", Missed: message.MissedOnce}, 1, first.AddDate(10, 1, 0).Add(-time.Second)},
		"under the cap":        {message.Schedule{Cron: "@yearly", Missed: message.MissedAll}, 11, first.AddDate(10, 0, 0)},
		"up to its runs":       {message.Schedule{Cron: "@yearly", Missed: message.MissedAll, MaxRuns: 2}, 2, first.AddDate(1, 0, 0)},
		"up to its end":        {message.Schedule{Cron: "@daily", Missed: message.MissedOnce, EndAt: first.Add(50 * time.Hour)}, 1, first.AddDate(0, 0, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			made := catchUp(t, record.Schedule{Schedule: c.Schedule, Next: first}, now, now)
			require.Len(t, made, c.count)
			require.Equal(t, c.last, made[len(made)-1])
		})
	}
}

func TestALagWithoutDowntimeIsBounded(t *testing.T) {
	first := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	sc := record.Schedule{Schedule: message.Schedule{Cron: "* * * * * *", Missed: message.MissedOnce}, Next: first}
	require.Len(t, catchUp(t, sc, first, first.Add(maxLag)), int(maxLag.Seconds())+1)
	require.Len(t, catchUp(t, sc, first, first.Add(maxLag+time.Second)), 1)
}
