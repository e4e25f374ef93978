package wire_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

func TestEveryFieldSurvivesEveryCodec(t *testing.T) {
	full, at := messagetest.Full(), time.Date(2030, 1, 2, 9, 0, 0, 0, time.UTC)
	full.Due = message.At(at) // An answer gives the due time as an instant.
	status := message.Status{Message: full, State: message.Scheduled, DueAt: at}
	schedule := message.ScheduleStatus{Schedule: message.Schedule{Name: "s", Cron: "@daily", Message: messagetest.FullTick()}, State: message.ScheduleActive}

	t.Run("request", func(t *testing.T) {
		got, err := wire.DecodeSubmission(wire.AppendMessage(nil, &full))
		require.NoError(t, err)
		messagetest.Same(t, got.Message, full)
	})
	t.Run("batch", func(t *testing.T) {
		got, err := wire.DecodeBatch(fmt.Appendf(nil, `{"messages":[%s]}`, wire.AppendMessage(nil, &full)))
		require.NoError(t, err)
		require.Len(t, got.Messages, 1)
		messagetest.Same(t, got.Messages[0], full)
	})
	t.Run("result", func(t *testing.T) {
		got, err := wire.DecodeResult(wire.AppendResult(nil, &message.Result{Status: status}))
		require.NoError(t, err)
		messagetest.Same(t, got.Message, full)
	})
	t.Run("results", func(t *testing.T) {
		var text bytes.Buffer
		require.NoError(t, wire.WriteResults(&text, []message.Result{{Status: status}}))
		got, err := wire.DecodeResults(text.Bytes(), 1)
		require.NoError(t, err)
		messagetest.Same(t, got[0].Message, full)
	})
	t.Run("page", func(t *testing.T) {
		var text bytes.Buffer
		require.NoError(t, wire.WritePage(&text, message.Page{Messages: []message.Status{status}}))
		got, err := wire.DecodePage(text.Bytes())
		require.NoError(t, err)
		messagetest.Same(t, got.Messages[0].Message, full)
	})
	t.Run("schedule", func(t *testing.T) {
		got, err := wire.DecodeSchedule(wire.AppendSchedule(nil, &schedule.Schedule))
		require.NoError(t, err)
		messagetest.Same(t, got.Message, schedule.Message)
	})
	t.Run("schedule's status", func(t *testing.T) {
		got, err := wire.DecodeScheduleStatus(wire.AppendScheduleStatus(nil, &schedule))
		require.NoError(t, err)
		messagetest.Same(t, got.Message, schedule.Message)
	})
}
