package wire_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func TestAScheduleAndItsStatusSurviveTheWire(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2030, 1, 2, hour, 0, 0, 0, time.UTC) }
	status := message.ScheduleStatus{
		Schedule: message.Schedule{
			Name: `夜 "a/b"`, Cron: "@hourly", Timezone: "Asia/Tokyo", Missed: message.MissedAll, StartAt: at(1), EndAt: at(9), MaxRuns: 7,
			Message: message.Message{
				Topic: "t", Body: []byte("\xff"), OrderKey: "k", Tag: "g", Keys: []string{"a"},
				Properties: map[string]string{"p": "v"}, Room: "r", TTL: time.Minute,
			},
		},
		State: message.ScheduleActive, Version: 2, CreatedAt: at(0), Runs: 3,
		LastRunAt: at(3), LastRunID: "id", LastError: "full", Next: []time.Time{at(4), at(5)},
	}
	schedule, err := wire.DecodeSchedule(wire.AppendSchedule(nil, &status.Schedule))
	require.NoError(t, err)
	assert.Equal(t, status.Schedule, schedule)

	var written bytes.Buffer
	page := message.SchedulePage{Schedules: []message.ScheduleStatus{status, status}, NextCursor: "c"}
	require.NoError(t, wire.WriteSchedulePage(&written, page))
	read, err := wire.DecodeSchedulePage(written.Bytes())
	require.NoError(t, err)
	assert.Equal(t, page, read)
}

func TestAnotherServersJSONIsNoAnswerAboutSchedules(t *testing.T) {
	for _, answer := range []string{`{}`, `{"schedules":[{}]}`, `[]`} {
		_, err := wire.DecodeScheduleStatus([]byte(answer))
		require.Error(t, err)
		_, err = wire.DecodeSchedulePage([]byte(answer))
		require.Error(t, err)
		_, err = wire.DecodeRuns([]byte(answer))
		require.Error(t, err)
	}
}
