package scheduler_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// failIf makes the destination fail the messages whose id has a prefix, until a time after the start.
func (w *world) failIf(prefix string, verdict message.Verdict, until time.Duration) {
	w.answer = func(m message.Delivery) message.Outcome {
		if strings.HasPrefix(m.ID, prefix) && time.Since(w.start) < until {
			return failure(verdict)
		}
		return accepted()
	}
}

const forever = time.Duration(math.MaxInt64)

// trickle returns a message for each second.
func trickle(prefix string, seconds int) (messages []message.Message) {
	for i := range seconds {
		messages = append(messages, after(fmt.Sprint(prefix, i), time.Duration(i+1)*time.Second))
	}
	return messages
}

func TestAFailedSendIsRetriedWithTheSameDeliveryID(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.failIf("x", message.Failed, 10*time.Second)
		w.startNode(scheduler.Options{RetryMin: time.Second, RetryMax: 4 * time.Second})
		w.submit(after("x", 0))
		advance(15 * time.Second)

		attempts := w.tried()
		for i, a := range attempts[1:] {
			full := min(time.Second<<i, 4*time.Second)
			w.WithinRange(a.at, attempts[i].at.Add(full/2), attempts[i].at.Add(full+time.Millisecond))
			w.Equal(attempts[0].DeliveryID, a.DeliveryID)
			w.Equal(i+2, a.Attempt)
		}
		w.Equal(message.Delivered, w.get("x").State)
	})
}

func TestARefusalIsADeadLetterAtOnceAndReleasesItsKey(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.failIf("bad", message.Refused, time.Second)
		w.startNode(scheduler.Options{})
		w.submit(slices.Concat(series("bad", 1, 0, "k"), series("next", 1, 0, "k"))...)
		advance(time.Second)
		dead := w.get("bad00001")
		w.Equal(message.ReasonRefused, dead.Reason)
		w.Equal("refused: the destination said no", dead.LastError)
		w.onTime("next00001")

		_, err := w.Redrive(w.t.Context(), topic)
		w.NoError(err)
		advance(0)
		w.onTime("bad00001")
	})
}

func TestPoisonDiesOnlyWhileOthersGetThrough(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.failIf("poison", message.Failed, forever)
		w.startNode(scheduler.Options{MaxAttempts: 2, RetryMin: 4 * time.Second, RetryMax: 4 * time.Second})
		w.submit(slices.Concat(series("poison", 1, 0, "k"), series("behind", 1, 0, "k"))...)
		advance(time.Minute)
		w.Equal(message.Counts{Scheduled: 2, Due: 2}, w.counts(), "on a quiet topic it could be an outage")
		attempts := w.get("poison00001").Attempts

		healthy := trickle("healthy", 10)
		w.submit(healthy...)
		advance(15 * time.Second)
		w.onTime(idsOf(healthy)...)
		dead := w.get("poison00001")
		w.Equal(message.ReasonExhausted, dead.Reason)
		w.LessOrEqual(dead.Attempts, attempts+3)
		w.Equal(message.Delivered, w.get("behind00001").State)
	})
}

func TestAnOutageBuriesNothingAndIsProbedGently(t *testing.T) {
	// A destination that answers gets each message once, since it may be failing only some keys.
	for outcome, firstAttempts := range map[message.Outcome]int{
		{Verdict: message.Failed}: 300, {Verdict: message.Unavailable}: 300, {Verdict: message.Unavailable, Down: true}: 0,
	} {
		simulate(t, 2, func(w *world) {
			w.answer = func(m message.Delivery) message.Outcome {
				if m.ID != "before" && time.Since(w.start) < time.Minute {
					return outcome
				}
				return accepted()
			}
			w.startNode(scheduler.Options{MaxAttempts: 1})
			w.submit(after("before", 0))
			w.submit(series("x", 10, time.Second, "")...)
			w.submit(series("xx", 300, 2*time.Second, "")...)
			advance(time.Minute - time.Millisecond)
			w.Equal(message.Counts{Scheduled: 310, Due: 310}, w.counts())
			w.Less(len(w.tried()), firstAttempts+150)

			advance(6 * time.Second)
			w.Greater(len(w.accepted()), 200, "the first probe that gets through lets the rest go")
			advance(30 * time.Second)
			w.Len(w.accepted(), 311)
		})
	}
}

func TestAPartialOutageDelaysOnlyItsOwnKeys(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.failIf("busy", message.Unavailable, time.Minute)
		w.startNode(scheduler.Options{MaxAttempts: 2})
		var healthy []string
		for key := range 12 {
			for second := range 5 {
				// The failing keys come first, so that the topic does back off.
				delay := time.Duration(second*10+1) * time.Second
				w.submit(series(fmt.Sprint("busy", key, "-", second), 1, delay, fmt.Sprint("busy", key))...)
				fine := series(fmt.Sprint("fine", key, "-", second), 1, delay+9*time.Second, fmt.Sprint("fine", key))
				w.submit(fine...)
				healthy = append(healthy, fine[0].ID)
			}
		}
		advance(time.Minute - time.Second)
		w.onTime(healthy...)
		w.Equal(message.Counts{Scheduled: 60, Due: 60}, w.counts())
		advance(32 * time.Second)
		w.Len(w.accepted(), 120)
	})
}

func TestAHealthyKeyIsSoonReachedBehindManyFailingOnes(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.failIf("busy", message.Unavailable, forever)
		w.startNode(scheduler.Options{})
		busy := slices.Concat(series("busy first", 20, 0, ""), series("busy later", 400, 500*time.Millisecond, ""))
		for i := range busy {
			busy[i].OrderKey = busy[i].ID
		}
		w.submit(append(busy, series("fine", 1, 2*time.Second, "fine")...)...)
		advance(2 * time.Second)
		w.onTime("fine00001")
	})
}

func TestOneEndpointsFailuresHoldUpNothingForTheOthers(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.answer = func(m message.Delivery) message.Outcome {
			if m.OrderKey == "" {
				return accepted()
			}
			return message.Outcome{Verdict: message.Unavailable, Partial: true}
		}
		w.startNode(scheduler.Options{})
		stuck := series("stuck", 600, time.Second, "")
		for i := range stuck {
			stuck[i].OrderKey = stuck[i].ID
		}
		w.submit(append(stuck, series("fine", 1, time.Second+time.Millisecond, "")...)...)
		advance(2 * time.Second)
		w.onTime("fine00001")
	})
}

func TestAFailingTopicLeavesOthersOnTimeAndShowsWhy(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.failIf("lost", message.Unavailable, forever)
		w.startNode(scheduler.Options{})
		lost, fine := series("lost", 20, time.Second, ""), series("fine", 99, 2*time.Second, "")
		for i := range lost {
			lost[i].Topic = "missing"
		}
		w.submit(slices.Concat(lost, fine)...)
		advance(3 * time.Second)
		w.onTime(idsOf(fine)...)
		status := w.get(w.tried()[0].ID)
		w.Equal(message.Scheduled, status.State)
		w.Equal("the destination said no", status.LastError)
		w.NotZero(status.NextAttemptAt)
	})
}

// oneDestination has every topic share a destination.
type oneDestination struct{ *destination }

func (oneDestination) DestinationOf(string) string { return "" }

func TestABriefFailureDoesNotWaitBehindTheProbesOfTopicsThatAreDown(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.answer = func(m message.Delivery) message.Outcome {
			if m.Topic != topic || m.ID == "unlucky" && m.Attempt == 1 {
				return message.Outcome{Verdict: message.Unavailable, Down: true}
			}
			return accepted()
		}
		s, err := scheduler.New(w.View, oneDestination{w.destination}, scheduler.Options{})
		w.NoError(err)
		lost := series("lost", 50, 0, "")
		for i := range lost {
			lost[i].Topic = lost[i].ID
		}
		w.submit(append(lost, after("before", 2*time.Second), after("unlucky", 40*time.Second), after("next", 41*time.Second))...)
		ctx, cancel := context.WithTimeout(w.t.Context(), 42*time.Second)
		defer cancel()
		w.NoError(s.Run(ctx))
		w.onTime("before", "next")
	})
}

func TestATTLRunsOutDuringAnOutage(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.failIf("", message.Unavailable, 10*time.Second)
		w.startNode(scheduler.Options{})
		brief := series("brief", 50, time.Second, "")
		for i := range brief {
			brief[i].TTL = 2 * time.Second
		}
		w.submit(slices.Concat(series("patient", 50, 0, ""), brief)...)
		advance(5 * time.Second)
		w.Equal(message.Counts{Scheduled: 50, Due: 50, Dead: 50}, w.counts())
		w.Equal(message.ReasonExpired, w.get(brief[0].ID).Reason)
	})
}

func TestACancelAfterATimeOutIsTooLate(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.answer = func(m message.Delivery) message.Outcome {
			return message.Outcome{Verdict: message.Unavailable, MaybeSent: m.ID == "timed out"}
		}
		w.startNode(scheduler.Options{})
		w.submit(after("timed out", 0), after("never connected", 0))
		advance(time.Millisecond)
		w.ErrorIs(w.cancel("timed out"), message.ErrTooLate)
		w.NoError(w.cancel("never connected"))
	})
}

type silentSender struct{}

func (silentSender) Capacity(string) int                                      { return 1 }
func (silentSender) Send(context.Context, []message.Delivery, message.Report) {}

func TestAMissingOutcomeIsNoSuccess(t *testing.T) {
	simulate(t, 1, func(w *world) {
		s, err := scheduler.New(w.View, silentSender{}, scheduler.Options{})
		w.NoError(err)
		w.submit(after("x", 0))
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Millisecond)
		defer cancel()
		w.NoError(s.Run(ctx))
		w.Equal(message.Scheduled, w.get("x").State)
		w.True(w.get("x").MaybeSent)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	simulate(t, 1, func(w *world) {
		for _, options := range []scheduler.Options{
			{MaxAttempts: -1}, {RetryMin: -time.Second}, {RetryMin: time.Minute, RetryMax: time.Second},
		} {
			_, err := scheduler.New(w.View, w.destination, options)
			w.Error(err, "%+v", options)
		}
		for _, options := range []scheduler.Options{{RetryMin: time.Hour}, {RetryMax: time.Millisecond}} {
			_, err := scheduler.New(w.View, w.destination, options)
			w.NoError(err, "%+v", options)
		}
	})
}
