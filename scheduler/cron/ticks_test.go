package cron_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

func TestSkipSendsNoTickWhoseTimeFellIntoDowntime(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := orderedReport("@every 10s")
		s.Missed = message.MissedSkip
		w.put(s)
		// Each downtime starts within a tick's lead: of the first tick, and of one that follows another.
		for _, up := range [][2]float64{{0, 9.995}, {15, 29.995}, {35, 41}} {
			w.advanceTo(up[0])
			stop := w.startNode()
			w.advanceTo(up[1])
			stop()
		}
		w.Equal([]float64{20, 40}, w.dueSeconds())
		for _, a := range w.arrived() {
			w.Equal(a.DueAt, a.at, "the others are on time")
		}
		w.Equal(2, w.get().Runs)
	})
}

// schedulesNow returns a function that puts the schedules back as they are now, and drops every message since.
func (w *world) schedulesNow() (restore func()) {
	client := redistest.Client(w.t, w.server)
	key := func(name string) string {
		keys := client.Keys(w.t.Context(), "*:"+name).Val()
		w.Len(keys, 1)
		return keys[0]
	}
	stored, upcoming := client.HGetAll(w.t.Context(), key("schedules")).Val(), key("upcoming")
	next := client.ZRangeWithScores(w.t.Context(), upcoming, 0, -1).Val()
	return func() {
		w.NoError(errors.Join(
			client.Del(w.t.Context(), key("records"), key("receipts")).Err(),
			client.HSet(w.t.Context(), key("schedules"), stored).Err(),
			client.ZAdd(w.t.Context(), upcoming, next...).Err(),
		))
	}
}

func TestATickThatIsMadeAgainHasTheSameDeliveryID(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.put(report("@every 10s"))
		goBack := w.schedulesNow()
		stop := w.startNode()
		w.advanceTo(10.5)
		stop()
		goBack()
		w.startNode()
		w.advanceTo(20.5)

		w.Equal([]float64{10, 10, 20}, w.dueSeconds())
		arrived := w.arrived()
		w.Equal(arrived[0].DeliveryID, arrived[1].DeliveryID)
		w.NotEqual(arrived[0].DeliveryID, arrived[2].DeliveryID)
	})
}

// Each run has a tick with the same id, content and time, which a consumer must not take for a repeat.
func TestTheTicksOfAnotherScheduleWithTheNameHaveOtherDeliveryIDs(t *testing.T) {
	deliveryIDs := map[string]bool{}
	for _, c := range []struct {
		namespace string
		createdAt float64
	}{{"delayd", 0}, {"delayd", 0.5}, {"staging", 0}} {
		simulate(t, redisstore.Options{Namespace: c.namespace}, func(w *world) {
			w.startNode()
			w.advanceTo(c.createdAt)
			w.put(report(everySecond))
			w.advanceTo(1.5)
			w.Equal(w.tickID(1, 1), w.arrived()[0].ID)
			w.NotContains(deliveryIDs, w.arrived()[0].DeliveryID)
			deliveryIDs[w.arrived()[0].DeliveryID] = true
		})
	}
}

func (w *world) tickID(version int, seconds float64) string {
	return fmt.Sprintf("schedule:report:%d:%d", version, w.at(seconds).UnixMilli())
}

// squat submits a message with the id of a tick that is still to come.
func (w *world) squat(topic string, version int, tickSeconds, dueSeconds float64) {
	w.NoError(w.store.Submit(w.t.Context(), message.Message{
		ID: w.tickID(version, tickSeconds), Topic: topic, Body: []byte("other"), Due: message.At(w.at(dueSeconds)),
	})[0].Err)
}

// sent returns the id and the body of what has arrived.
func (w *world) sent() (lines []string) {
	for _, a := range w.arrived() {
		lines = append(lines, a.ID+" "+string(a.Body))
	}
	return lines
}

func TestATickIsSentBesideAMessageThatHasItsID(t *testing.T) {
	for name, c := range map[string]struct {
		topic       string
		due         float64
		tickVersion int
	}{
		"on another topic":                 {"others", 15, 1},
		"on its topic":                     {"reports", 15, 2},
		"on its topic, at its own time":    {"reports", 10, 2},
		"on its topic, and delivered then": {"reports", 5, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, redisstore.Options{Shards: 3}, func(w *world) {
				w.startNode()
				w.put(report("@every 10s"))
				w.squat(c.topic, 1, 10, c.due)
				w.advanceTo(16)
				w.Equal(w.tickID(c.tickVersion, 10), w.get().LastRunID)
				w.advanceTo(21)
				w.ElementsMatch([]string{w.tickID(1, 10) + " other", w.tickID(c.tickVersion, 10) + " v1", w.tickID(1, 20) + " v1"}, w.sent())
				w.Equal(2, w.get().Runs)
			})
		})
	}
}

func TestATickThatFindsNoFreeIDWaitsAndSaysWhy(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		w.put(report("@every 1m"))
		for version := 1; version <= 8; version++ {
			w.squat("reports", version, 60, 68)
		}
		w.advanceTo(61)
		w.Contains(w.get().LastError, "other messages have")
		w.Zero(w.get().Runs)
		w.advanceTo(75)
		w.Contains(w.sent(), w.tickID(1, 60)+" v1")
		w.Empty(w.get().LastError)
	})
}

func TestAPauseWithdrawsATickButNotTheMessageThatHasItsID(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		w.put(report("@every 10s"))
		w.squat("reports", 1, 10, 15)
		w.advanceTo(9.995)
		_, err := w.Pause(w.t.Context(), "report")
		w.NoError(err)
		w.advanceTo(16)
		w.Equal([]string{w.tickID(1, 10) + " other"}, w.sent())
	})
}

func TestACancelledTickIsNotSent(t *testing.T) {
	for name, c := range map[string]struct {
		at    float64
		topic string
		want  []float64
	}{
		"before it is made":        {5, "", []float64{20}},
		"before, on its topic":     {5, "reports", []float64{20}},
		"once it is made ahead":    {9.995, "", []float64{20}},
		"before, on another topic": {5, "others", []float64{10, 20}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, redisstore.Options{Shards: 3}, func(w *world) {
				w.startNode()
				w.put(orderedReport("@every 10s"))
				w.advanceTo(c.at)
				coming := message.Ref{ID: w.tickID(1, 10), Topic: c.topic, AnyKey: true}
				status, err := w.store.Cancel(w.t.Context(), coming, message.CancelOptions{Remember: time.Second})
				w.NoError(err)
				w.Equal(message.Cancelled, status.State)
				w.advanceTo(21)
				w.Equal(c.want, w.dueSeconds())
			})
		})
	}
}

func TestAPauseAndAResumeBringNoCancelledTickBack(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.startNode()
		w.put(report("@every 10s"))
		w.advanceTo(9.995)
		_, err := w.store.Cancel(w.t.Context(), message.ByID(w.tickID(1, 10)), message.CancelOptions{})
		w.NoError(err)
		_, err = w.Pause(w.t.Context(), "report")
		w.NoError(err)
		_, err = w.Resume(w.t.Context(), "report")
		w.NoError(err)
		w.advanceTo(21)
		w.Equal([]float64{20}, w.dueSeconds())
	})
}
