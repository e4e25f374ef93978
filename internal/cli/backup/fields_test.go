package backup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func TestAFileHoldsEveryFieldOfAMessageAndOfASchedule(t *testing.T) {
	m := messagetest.Full()
	m.Properties["empty"] = ""
	source, target := newStore(t, m), newStore(t)
	schedule := message.Schedule{Name: "s", Cron: "@daily", Message: messagetest.FullTick()}
	schedule.Message.Properties["empty"] = ""
	_, _, err := cron.New(source.Within(topicset.All()), cron.Options{}).Put(t.Context(), schedule)
	require.NoError(t, err)
	_, err = load(t, target, exportFile(t, source))
	require.NoError(t, err)

	view := target.Within(topicset.All())
	got, err := view.Get(t.Context(), m.Ref())
	require.NoError(t, err)
	messagetest.Same(t, got.Message, m, "Due") // The delay has become a time.
	gotSchedule, err := view.Schedule(t.Context(), "s")
	require.NoError(t, err)
	messagetest.Same(t, gotSchedule.Message, schedule.Message)
}
