package cron_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func TestAnEditJustBeforeATickChangesThatTick(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		s := report("@every 2s")
		w.put(s)
		w.advanceTo(3.999)
		s.Message.Body = []byte("v2")
		w.Equal(2, w.put(s).Version)
		w.advanceTo(7.999)
		_, err := w.Delete(w.t.Context(), s.Name)
		w.NoError(err)
		w.advanceTo(12)

		w.Equal([]float64{2, 4, 6}, w.dueSeconds())
		w.Equal("v1", string(w.arrived()[0].Body))
		w.Equal("v2", string(w.arrived()[1].Body))
		_, err = w.Get(w.t.Context(), s.Name)
		w.ErrorIs(err, message.ErrNotFound)
	})
}

func TestANewFlagAloneIsAnEdit(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := report("@daily")
		w.put(s)
		s.Message.Flag = 7
		w.Equal(2, w.put(s).Version)
	})
}

func TestAnEditDuringDowntimeKeepsWhatWasMissed(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := report("@every 10s")
		w.put(s)
		w.advanceTo(25)
		s.Message.Body = []byte("v2")
		w.put(s)
		w.startNode()
		w.Equal([]float64{20}, w.dueSeconds())
	})
}

func TestANewTimingStartsAfresh(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		w.put(report("@every 2s"))
		w.advanceTo(4.5)
		status := w.put(report("@every 3s"))
		w.Zero(status.Runs)
		w.Equal([]time.Time{w.at(7.5), w.at(10.5), w.at(13.5), w.at(16.5), w.at(19.5)}, status.Next)
		w.advanceTo(8)
		w.Equal([]float64{2, 4, 7.5}, w.dueSeconds())
	})
}

func TestTheSameScheduleInAnotherSpellingChangesNothing(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := report("0 9 * * *")
		s.StartAt, s.Message.TTL, s.Message.Keys = w.at(60).Add(time.Microsecond), time.Microsecond, []string{}
		first, created, err := w.Put(w.t.Context(), s)
		w.NoError(err)
		w.True(created)

		s.Cron, s.Timezone, s.Missed = " 0  9 * * *\r\n", "UTC", message.MissedOnce
		s.StartAt = s.StartAt.In(time.FixedZone("", 3600))
		again, created, err := w.Put(w.t.Context(), s)
		w.NoError(err)
		w.False(created)
		w.Equal(first.Version, again.Version)
	})
}

func TestAPauseDropsItsTicksAndOutlastsAnEdit(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		s := report("@every 2s")
		s.Missed = message.MissedAll
		w.put(s)
		w.advanceTo(3.999)
		_, err := w.Pause(w.t.Context(), s.Name)
		w.NoError(err)
		s.Message.Tag = "edited"
		status := w.put(s)
		w.Equal(message.SchedulePaused, status.State)
		w.Empty(status.Next)

		w.advanceTo(7)
		manual, err := w.RunNow(w.t.Context(), s.Name)
		w.NoError(err)
		w.Equal("edited", manual.Tag)
		w.advanceTo(9)
		_, err = w.Resume(w.t.Context(), s.Name)
		w.NoError(err)
		w.advanceTo(11)
		w.Equal([]float64{2, 7, 10}, w.dueSeconds())
		w.Equal(2, w.get().Runs)
	})
}

func TestAScheduleKeepsToItsStartEndAndRuns(t *testing.T) {
	for name, c := range map[string]struct {
		spec       string
		start, end float64
		runs       int
		want       []float64
	}{
		"start and end are included": {spec: everySecond, start: 3, end: 5, want: seconds(3, 5)},
		"between ticks":              {spec: "*/2 * * * * *", start: 2.5, end: 7.5, want: []float64{4, 6}},
		"@every counts from start":   {spec: "@every 3s", start: 1.5, end: 9, want: []float64{1.5, 4.5, 7.5}},
		"a start that has passed":    {spec: "@every 3s", start: -3601, end: 6, want: []float64{2, 5}},
		"runs":                       {spec: everySecond, start: 1, end: 9, runs: 2, want: seconds(1, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, redisstore.Options{}, func(w *world) {
				w.startNode()
				s := report(c.spec)
				s.StartAt, s.EndAt, s.MaxRuns = w.at(c.start), w.at(c.end), c.runs
				w.Len(w.put(s).Next, len(c.want))
				w.advanceTo(10)
				w.Equal(c.want, w.dueSeconds())
				w.Equal(message.ScheduleFinished, w.put(s).State, "registering it again starts nothing")

				s.EndAt, s.MaxRuns = time.Time{}, len(c.want)+1
				w.Len(w.put(s).Next, 1)
			})
		})
	}
}

func TestABadScheduleIsRefusedWithItsField(t *testing.T) {
	check := func(m *message.Message) error {
		if len(m.Body) == 0 {
			return &message.InvalidError{Field: "body", Detail: "the destination needs one"}
		}
		return nil
	}
	simulate(t, redisstore.Options{Check: check}, func(w *world) {
		for _, c := range []struct {
			field  string
			change func(*message.Schedule)
		}{
			{"cron", func(s *message.Schedule) { s.Cron = "0 0 31 2 *" }},
			{"timezone", func(s *message.Schedule) { s.Timezone = "Mars/Base" }},
			{"name", func(s *message.Schedule) { s.Name = "" }},
			{"name", func(s *message.Schedule) { s.Name = strings.Repeat("n", message.MaxScheduleNameBytes+1) }},
			{"missed", func(s *message.Schedule) { s.Missed = "twice" }},
			{"max_runs", func(s *message.Schedule) { s.MaxRuns = -1 }},
			{"end_at", func(s *message.Schedule) { s.EndAt = w.at(60) }},
			{"end_at", func(s *message.Schedule) { s.StartAt, s.EndAt = w.at(2e6), w.at(1e6) }},
			{"start_at", func(s *message.Schedule) { s.StartAt = w.start.AddDate(200, 0, 0) }},
			{"id", func(s *message.Schedule) { s.Message.ID = "mine" }},
			{"delay", func(s *message.Schedule) { s.Message.Due = message.After(0) }},
			{"topic", func(s *message.Schedule) { s.Message.Topic = "" }},
			{"body", func(s *message.Schedule) { s.Message.Body = nil }},
			{"body", func(s *message.Schedule) { s.Message.Body = make([]byte, message.MaxScheduleBodyBytes+1) }},
		} {
			s := report("@daily")
			c.change(&s)
			_, _, err := w.Put(w.t.Context(), s)
			invalid, ok := errors.AsType[*message.InvalidError](err)
			w.True(ok, "%s: %v", c.field, err)
			w.Equal(c.field, invalid.Field)
		}
		w.Equal([]string{"delayd:format"}, w.server.Keys())
	})
}

func TestTheLongestNameFitsInItsMessagesIDs(t *testing.T) {
	simulate(t, redisstore.Options{Shards: 3}, func(w *world) {
		w.startNode()
		s := report(everySecond)
		s.Name = strings.Repeat("9:", message.MaxScheduleNameBytes/2)
		w.put(s)
		_, err := w.RunNow(w.t.Context(), s.Name)
		w.NoError(err)
		w.advanceTo(1)
		w.Len(w.arrived(), 2)
		for _, a := range w.arrived() {
			status, err := w.store.Get(w.t.Context(), a.Ref())
			w.NoError(err)
			w.Equal(message.Delivered, status.State)
		}
	})
}

// Whichever round trip of one tenant's put another's falls before, only the one that keeps the name is told so.
func TestTenantsThatRaceForANameLoseNoScheduleInSilence(t *testing.T) {
	for trip, reached := int64(1), true; reached; trip++ {
		for _, keys := range [][2]string{{"a", "d"}, {"d", "a"}} { // They are on two shards.
			simulate(t, redisstore.Options{Shards: 2}, func(w *world) {
				var winners []string
				put := func(store redisstore.View, topic, orderKey string) {
					s := report("@daily")
					s.Message.Topic, s.Message.OrderKey = topic, orderKey
					if _, _, err := cron.New(store.Within(topicset.Of(topic)), cron.Options{}).Put(w.t.Context(), s); err == nil {
						winners = append(winners, topic)
					} else {
						w.ErrorIs(err, message.ErrConflict)
					}
				}
				l := &link{}
				slow := w.connect(l)
				overtaken := l.trips.Load() + trip
				l.before = func(trip int64, _ []redis.Cmder) error {
					if trip == overtaken {
						put(w.store, "quick", keys[0])
					}
					return nil
				}
				put(slow, "slow", keys[1])
				reached = l.trips.Load() >= overtaken
				w.Equal([]string{w.get().Message.Topic}, winners, "before round trip %d", trip)
			})
		}
	}
}

func TestAChangeToAnyFieldOfTheMessageIsAnEdit(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s, base := report("@daily"), messagetest.FullTick()
		for _, field := range messagetest.Fields() {
			if field == "ID" || field == "Due" || field == "SourceID" { // Each tick has its own.
				continue
			}
			s.Message = base
			version := w.put(s).Version
			w.Equal(version, w.put(s).Version, "the same schedule again")
			s.Message = messagetest.Vary(base, field)
			w.Equal(version+1, w.put(s).Version, field)
		}
	})
}
