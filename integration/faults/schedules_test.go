//go:build integration

package faults_test

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

// putSchedules stores the round's schedules before its first fault.
func (r *rig) putSchedules(schedules []faults.Schedule) {
	for i, s := range schedules {
		m := s.Message
		s.First = now().Add(faults.TickInterval).Truncate(time.Millisecond)
		status, _, err := r.nodes[i%len(r.nodes)].direct.PutSchedule(r.t.Context(), message.Schedule{
			Name: s.Name, Cron: "@every " + faults.TickInterval.String(), StartAt: s.First, Missed: message.MissedAll,
			Message: message.Message{
				Topic: m.Topic, Body: []byte(m.Body), OrderKey: m.Key, Tag: m.Tag, Keys: m.Keys, Properties: m.Properties, Flag: m.Flag,
			},
		})
		require.NoError(r.t, err)
		// On a slow machine the time of the first tick may have passed before the schedule was stored.
		for s.Put = status.CreatedAt; s.First.Before(status.Next[0]); {
			s.First = s.First.Add(faults.TickInterval)
		}
		r.record(func(h *faults.History) { h.Schedules = append(h.Schedules, s) })
	}
}

// deleteSchedules first gives them [faults.CatchUp] to make the ticks that they owe by now.
func (r *rig) deleteSchedules() {
	store, last := r.nodes[0].direct, now().Add(-faults.TickInterval)
	for i := range r.history.Schedules {
		s := &r.history.Schedules[i]
		pollUntil(last.Add(faults.CatchUp), func() bool {
			status, err := store.GetSchedule(r.t.Context(), s.Name)
			return err == nil && status.LastRunAt.Add(faults.TickInterval).After(last)
		})
		_, err := store.DeleteSchedule(r.t.Context(), s.Name)
		require.NoError(r.t, err)
		s.Last, s.Deleted = last, now()
	}
}
