package daemon_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// dotted is valid, and a webhook can carry it, but RocketMQ can't.
func dotted(topic string) message.Message {
	return message.Message{
		ID: "o1", Topic: topic, Body: []byte("x"), Due: message.After(0),
		Tag: "a|b", Properties: map[string]string{"DELAY": "3"},
	}
}

func TestEachDestinationAppliesItsOwnRulesToSubmitsReplacesAndSchedules(t *testing.T) {
	headers := make(chan http.Header, 10)
	settings, _ := settingsOn(t, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header })
	settings.RocketMQ.NameServers, settings.Webhook.Topics = []string{closedPort(t)}, []string{"orders.*"}
	node := start(t, settings)
	everyWay := func(m message.Message) (errs [3]error) {
		_, errs[0] = node.Submit(t.Context(), m)
		m.ID, m.Due = "o2", message.After(time.Hour)
		_, _, errs[1] = node.Replace(t.Context(), m)
		m.ID, m.Due = "", message.Due{}
		_, _, errs[2] = node.PutSchedule(t.Context(), message.Schedule{Name: "s", Cron: "@yearly", Message: m})
		return errs
	}

	assert.Zero(t, everyWay(dotted("orders.created")))
	got := sendtest.Receive(t, headers)
	for name, want := range map[string]string{"Delayd-Topic": "orders.created", "Delayd-Tag": "a%7Cb", "Delayd-Properties": "DELAY=3"} {
		assert.Equal(t, want, got.Get(name))
	}

	for _, err := range everyWay(dotted("users.created")) {
		assert.ErrorContains(t, err, `"users.created" holds '.'`)
	}
	spaced := dotted("orders.paid")
	spaced.Keys = []string{"a b"}
	for _, err := range everyWay(spaced) {
		assert.ErrorContains(t, err, "the topic goes to a webhook")
	}
}

func TestAMessageThatItsNewRouteCannotCarryBecomesADeadLetter(t *testing.T) {
	settings, _ := settingsOn(t, accept)
	before := start(t, settings)
	_, err := before.Pause(t.Context(), "orders.created")
	require.NoError(t, err)
	_, err = before.Submit(t.Context(), dotted("orders.created"))
	require.NoError(t, err)
	before.cancel()
	require.NoError(t, before.wait())

	broker := serveBroker(t)
	settings.Webhook.URL, settings.RocketMQ.NameServers = "", []string{broker.addr}
	after := start(t, settings)
	_, err = after.Resume(t.Context(), "orders.created")
	require.NoError(t, err)
	after.await(t, "o1", func(s message.Status) bool { return s.State == message.Dead })

	status, err := after.Get(t.Context(), message.ByID("o1"))
	require.NoError(t, err)
	assert.Equal(t, message.ReasonRefused, status.Reason)
	assert.Contains(t, status.LastError, `"orders.created" holds '.'`)
	assert.Empty(t, broker.Messages("orders.created"))
}

func TestTheTicksOfAScheduleThatItsNewRouteCannotCarryBecomeDeadLetters(t *testing.T) {
	settings, _ := settingsOn(t, accept)
	before := start(t, settings)
	m := dotted("orders.created")
	m.ID, m.Due = "", message.Due{}
	// Paused, the topic keeps any tick that comes before the route has changed.
	_, err := before.Pause(t.Context(), m.Topic)
	require.NoError(t, err)
	_, _, err = before.PutSchedule(t.Context(), message.Schedule{Name: "s", Cron: "@every 1s", Message: m})
	require.NoError(t, err)
	before.cancel()
	require.NoError(t, before.wait())

	broker := serveBroker(t)
	settings.Webhook.URL, settings.RocketMQ.NameServers = "", []string{broker.addr}
	after := start(t, settings)
	old, err := after.GetSchedule(t.Context(), "s")
	require.NoError(t, err)
	_, err = after.Resume(t.Context(), m.Topic)
	require.NoError(t, err)

	// Two more runs show that a refusal doesn't stop the schedule.
	var schedule message.ScheduleStatus
	require.Eventually(t, func() bool {
		schedule, err = after.GetSchedule(t.Context(), "s")
		return err == nil && schedule.Runs >= old.Runs+2
	}, patience, 10*time.Millisecond)
	assert.Equal(t, message.ScheduleActive, schedule.State)
	assert.Equal(t, old.Schedule, schedule.Schedule)

	var dead message.Page
	require.Eventually(t, func() bool {
		dead, err = after.List(t.Context(), message.Query{Topic: m.Topic, State: message.Dead})
		return err == nil && len(dead.Messages) >= schedule.Runs
	}, patience, 10*time.Millisecond, "each run is kept")
	for _, listed := range dead.Messages {
		tick, err := after.Get(t.Context(), listed.Ref())
		require.NoError(t, err)
		assert.Equal(t, message.ReasonRefused, tick.Reason)
		assert.Contains(t, tick.LastError, `"orders.created" holds '.'`)
		assert.Equal(t, []any{m.Body, m.Tag, m.Properties}, []any{tick.Body, tick.Tag, tick.Properties})
	}
	assert.Empty(t, broker.Messages(m.Topic))
}
