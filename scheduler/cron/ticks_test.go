package cron_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redistest"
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
