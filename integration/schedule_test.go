//go:build integration

package integration_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func TestThreeNodesFireEverySecondForAMinuteThoughOneIsKilled(t *testing.T) {
	const ticks, schedules = 60, 16
	first, r := startWithWebhook(t, func(_ string, request *http.Request) int {
		dueMs, err := strconv.ParseInt(request.Header.Get("Delayd-Due-Ms"), 10, 64)
		assert.NoError(t, err)
		assert.GreaterOrEqual(t, time.Now().UnixMilli(), dueMs, "a tick was early")
		return http.StatusOK
	})
	survivor, _ := startNode(t, first.Flags...), startNode(t, first.Flags...)

	// With so many, the killed node has the shards of some. With skip, a gap would show.
	want := map[string]bool{}
	for i := range schedules {
		status, _, err := first.PutSchedule(t.Context(), message.Schedule{
			Name: fmt.Sprint("s", i), Cron: "* * * * * *", Missed: message.MissedSkip, MaxRuns: ticks,
			Message: message.Message{Topic: "ticks", OrderKey: []string{"", fmt.Sprint("key", i)}[i%2]},
		})
		require.NoError(t, err)
		for tick := range int64(ticks) {
			want[url.QueryEscape(fmt.Sprintf("schedule:s%d:1:%d", i, status.Next[0].UnixMilli()+1000*tick))] = true
		}
	}
	waitFor(t, "the first ticks", func() bool { return len(r.got()) >= 2*schedules })
	first.Kill()
	t.Parallel() // The other tests run during the minute.
	waitFor(t, "every tick", func() bool { return len(r.got()) >= len(want) })
	survivor.drained()

	for id, deliveryIDs := range r.got() {
		require.True(t, want[id], "%s is no tick", id)
		for _, repeat := range deliveryIDs {
			require.Equal(t, deliveryIDs[0], repeat, "%s became two messages", id)
		}
		require.LessOrEqual(t, len(deliveryIDs), 2, "only what was in flight at the kill comes again")
	}
}

func TestAFullRedisHoldsTicksUpAndLetsSchedulesBeStopped(t *testing.T) {
	ctx, client := t.Context(), connect(t, servers.Redis(t).URL)
	st, err := whole.Open(ctx, client, redisstore.Options{Shards: 1})
	require.NoError(t, err)
	table := cron.New(st, cron.Options{})
	schedule := message.Schedule{Name: "old", Cron: "@every 1s", StartAt: time.Now().Add(100 * time.Millisecond), Message: message.Message{Topic: "ticks"}}
	_, _, err = table.Put(ctx, schedule)
	require.NoError(t, err)
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	var due schedules.Due
	waitFor(t, "the tick", func() bool {
		due, err = st.TakeSchedules(ctx, 0, time.Second)
		return err != nil || len(due.Schedules) > 0
	})
	require.NoError(t, err)
	require.ErrorIs(t, st.Tick(ctx, []schedules.Step{{Schedule: due.Schedules[0], Tick: due.Schedules[0].Next}}), redisstore.ErrFull)
	status, err := table.Pause(ctx, "old")
	require.NoError(t, err)
	require.Zero(t, status.Runs)
	_, err = table.Delete(ctx, "old")
	require.NoError(t, err)
	schedule.Name = "new"
	_, _, err = table.Put(ctx, schedule)
	require.ErrorIs(t, err, redisstore.ErrFull)
}
