package cron_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

const everySecond = "* * * * * *"

func TestEachTickArrivesOnceAndOnTimeFromThreeNodes(t *testing.T) {
	simulate(t, redisstore.Options{Shards: 2}, func(w *world) {
		w.startNode()
		w.startTicking(&link{})
		w.startTicking(&link{})
		w.advanceTo(0.5)
		w.put(report(everySecond))
		w.advanceTo(10.5)

		w.Equal(seconds(1, 10), w.dueSeconds())
		for _, a := range w.arrived() {
			w.Equal(a.DueAt, a.at)
			w.Equal(fmt.Sprint("schedule:report:1:", a.DueAt.UnixMilli()), a.ID)
		}
		w.Equal(10, w.get().Runs)
		w.Equal(w.at(10), w.get().LastRunAt)
	})
}

func TestANodeThatDiesOrFreezesWithATickLosesAndDoublesNone(t *testing.T) {
	for name, fault := range map[string]func(*world) error{
		"dies":                      func(*world) error { return errCut },
		"freezes past the receipts": func(*world) error { <-time.After(4 * time.Second); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, redisstore.Options{Receipts: time.Second}, func(w *world) {
				w.startDelivering()
				w.put(orderedReport(everySecond))
				var struck atomic.Bool
				w.startTicking(&link{before: func(_ int64, cmds []redis.Cmder) error {
					if struck.Load() || makesTick(cmds) {
						struck.Store(true)
						return fault(w)
					}
					return nil
				}})
				w.advanceTo(1.2)
				w.True(struck.Load())
				w.startTicking(&link{})
				w.advanceTo(8.5)
				w.Equal(seconds(1, 8), w.dueSeconds())
			})
		})
	}
}

func TestEveryKeepsItsPhaseThroughRestartsAndRegistrations(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		for restart := 0.25; restart < 62; restart += 4 {
			w.advanceTo(restart)
			stop := w.startNode()
			w.Equal(1, w.put(report("@every 10s")).Version)
			w.advanceTo(restart + 1.5)
			stop()
		}
		w.Equal([]float64{10.25, 20.25, 30.25, 40.25, 50.25, 60.25}, w.dueSeconds())
	})
}

func TestAfterDowntimeMissedDecides(t *testing.T) {
	for missed, catchUpCount := range map[message.Missed][]float64{
		message.MissedSkip: nil, message.MissedOnce: {22}, "": {22}, message.MissedAll: seconds(3, 22),
	} {
		t.Run(string(missed), func(t *testing.T) {
			simulate(t, redisstore.Options{}, func(w *world) {
				stop := w.startNode()
				s := orderedReport(everySecond)
				s.Missed = missed
				w.put(s)
				w.advanceTo(2.5)
				stop()
				w.advanceTo(22.5)
				w.Equal(w.at(23), w.get().Next[0])
				w.put(s)
				w.startNode()
				w.advanceTo(24.5)
				w.Equal(slices.Concat(seconds(1, 2), catchUpCount, seconds(23, 24)), w.dueSeconds())
			})
		})
	}
}

func TestARestartWithinTheGraceMissesNothing(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := orderedReport(everySecond)
		s.Missed = message.MissedSkip
		w.put(s)
		w.advanceTo(3.9)
		w.startNode()
		w.Equal(seconds(1, 3), w.dueSeconds())
	})
}

func TestASlowNodeIsLateButMissesNothing(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		s := orderedReport(everySecond)
		s.Missed = message.MissedSkip
		w.put(s)
		w.startDelivering()
		w.startTicking(&link{before: func(int64, []redis.Cmder) error {
			if time.Now().Before(w.at(20)) {
				<-time.After(900 * time.Millisecond)
			}
			return nil
		}})
		w.advanceTo(19)
		w.Less(len(w.arrived()), 12)
		w.advanceTo(22.5)
		w.Equal(seconds(1, 22), w.dueSeconds())
	})
}

func TestADeadTickBlocksNoLaterOne(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.refuse = func(d message.Delivery) bool { return d.DueAt.Equal(w.at(2)) }
		w.startNode()
		w.put(orderedReport(everySecond))
		w.advanceTo(4.5)
		w.Equal([]float64{1, 3, 4}, w.dueSeconds())
	})
}

func TestAQuotaHoldsTicksUpAndThenMissedDecides(t *testing.T) {
	simulate(t, redisstore.Options{Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxWaiting: 2} }}, func(w *world) {
		w.startTicking(&link{})
		w.put(orderedReport(everySecond))
		w.advanceTo(10.5)
		w.Contains(w.get().LastError, "may have 2 messages waiting")
		w.startDelivering()
		w.advanceTo(14.5)
		w.Equal([]float64{1, 2, 12, 13, 14}, w.dueSeconds())
		w.Empty(w.get().LastError)
	})
}

func TestAnImportedScheduleHasMissedWhatFellDueSinceItsExport(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		w.put(orderedReport(everySecond))
		var entries []export.Entry
		w.NoError(w.store.Export(w.t.Context(), func(e export.Entry) error {
			entries = append(entries, e)
			return nil
		}))
		_, err := w.Delete(w.t.Context(), "report")
		w.NoError(err)
		busy := report(everySecond) // It keeps the shard from counting as down.
		busy.Name, busy.Message.Topic = "busy", "paused"
		_, err = w.store.Pause(w.t.Context(), "paused")
		w.NoError(err)
		w.put(busy)
		w.startNode()

		w.advanceTo(10.5)
		_, err = w.store.Importer("backup").Import(w.t.Context(), entries...)
		w.NoError(err)
		w.advanceTo(12.5)
		w.Equal(seconds(10, 12), w.dueSeconds())
	})
}

func TestIdleSchedulesCostNoMoreThanNone(t *testing.T) {
	simulate(t, redisstore.Options{}, func(w *world) {
		l := &link{}
		w.startTicking(l)
		tripsIn := func(from, to float64) int64 {
			w.advanceTo(from)
			before := l.trips.Load()
			w.advanceTo(to)
			return l.trips.Load() - before
		}
		none := tripsIn(1, 21)
		for i := range 20 {
			s := report("@daily")
			s.Name = fmt.Sprint(i)
			w.put(s)
		}
		w.Equal(none, tripsIn(23, 43))
		w.EqualValues(10, none)
	})
}

// A move takes several scripts. Whichever is its editor's last, the schedule goes on, as one version or the other.
func TestAnEditorThatDiesInAMoveLeavesOneSchedule(t *testing.T) {
	versions := map[int]bool{}
	for lastTrip, answered := int64(0), false; !answered; lastTrip++ {
		simulate(t, redisstore.Options{Shards: 2}, func(w *world) {
			s := report(everySecond)
			s.Missed, s.Message.OrderKey = message.MissedAll, "a"
			w.put(s)
			w.startNode()
			w.advanceTo(1.995) // The next tick is made already.

			l := &link{}
			editor := cron.New(w.connect(l), cron.Options{})
			first := l.trips.Load()
			l.before = func(trip int64, _ []redis.Cmder) error {
				if trip > first+lastTrip {
					return errCut
				}
				return nil
			}
			s.Message.OrderKey = "d"
			_, _, err := editor.Put(w.t.Context(), s)
			answered = err == nil

			w.advanceTo(6.5)
			w.Equal(seconds(1, 6), w.dueSeconds(), "after %d round trips", lastTrip)
			versions[w.get().Version] = true
			w.True(!answered || lastTrip > 4, "the keys must be on two shards")
		})
	}
	if len(versions) != 2 {
		t.Errorf("got the versions %v, want the old one and the new", versions)
	}
}

// Replicas that register one schedule edit it at once. Whichever round trip of a move
// another call falls before, that call holds, and the tick that comes meanwhile is sent once.
func TestACallDuringAMoveHoldsAndDoublesNoTick(t *testing.T) {
	for trip, reached := int64(1), true; reached; trip++ {
		for _, pause := range []bool{false, true} {
			simulate(t, redisstore.Options{Shards: 2}, func(w *world) {
				s := report(everySecond)
				s.Message.OrderKey = "a"
				w.put(s)
				w.startNode()
				w.advanceTo(1.9)

				l, answered := &link{}, make(chan error, 1)
				editor := cron.New(w.connect(l), cron.Options{})
				slow := l.trips.Load() + trip
				l.before = func(trip int64, _ []redis.Cmder) error {
					if trip == slow {
						go func() {
							call := w.Resume
							if pause {
								call = w.Pause
							}
							_, err := call(w.t.Context(), s.Name)
							answered <- err
						}()
						<-time.After(200 * time.Millisecond)
					}
					return nil
				}
				s.Message.OrderKey = "d"
				_, _, err := editor.Put(w.t.Context(), s)
				w.NoError(err)
				if reached = l.trips.Load() >= slow; !reached {
					return
				}
				w.NoError(<-answered)
				w.advanceTo(4.5)
				if pause {
					w.Equal(message.SchedulePaused, w.get().State, "before round trip %d", trip)
				} else {
					w.Equal(seconds(1, 4), w.dueSeconds(), "before round trip %d", trip)
				}
			})
		}
	}
}

func TestANewTimingForgetsThatAQuotaHeldTheOldOneUp(t *testing.T) {
	simulate(t, redisstore.Options{Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxWaiting: 1} }}, func(w *world) {
		w.startTicking(&link{})
		w.put(report(everySecond))
		w.advanceTo(3.5)
		w.NotEmpty(w.get().LastError)
		w.Empty(w.put(report("@daily")).LastError)
	})
}
