package scheduler_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

func (w *world) limit(perSecond float64) {
	_, err := w.Limit(w.t.Context(), topic, perSecond)
	w.NoError(err)
}

func elsewhere(messages []message.Message) []message.Message {
	for i := range messages {
		messages[i].Topic = "other"
	}
	return messages
}

func (w *world) triedOn(name string) []attempt {
	return slices.DeleteFunc(w.tried(), func(a attempt) bool { return a.Topic != name })
}

// busiest returns the most attempts on the topic within any stretch of a length.
func (w *world) busiest(length time.Duration) (most int) {
	attempts, first := w.triedOn(topic), 0
	for last, a := range attempts {
		for a.at.Sub(attempts[first].at) >= length {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func TestAPauseHoldsOnEveryNodeAndLeavesOtherTopicsOnTime(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.startNode(scheduler.Options{})
		held, others := series("held", 20, time.Second, ""), elsewhere(trickle("other", 5))
		w.submit(slices.Concat(held[:10], others)...)
		_, err := w.Pause(w.t.Context(), topic)
		w.NoError(err)
		w.submit(held[10:]...)
		w.startNode(scheduler.Options{})
		advance(10500 * time.Millisecond)
		w.Empty(w.triedOn(topic))
		w.onTime(idsOf(others)...)

		_, err = w.Resume(w.t.Context(), topic)
		w.NoError(err)
		advance(0)
		w.Len(w.triedOn(topic), len(held))
	})
}

func TestALimitSmoothsABurstOverAllNodes(t *testing.T) {
	for name, orderKey := range map[string]string{"over every shard": "", "of one order key": "k"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 4, func(w *world) {
				w.startNode(scheduler.Options{})
				w.startNode(scheduler.Options{})
				w.limit(200)
				burst, others := series("x", 600, time.Second, orderKey), elsewhere(trickle("other", 3))
				w.submit(slices.Concat(burst, others)...)
				advance(4050 * time.Millisecond)
				w.Len(w.triedOn(topic), len(burst), "the whole rate is used")
				w.InDelta(200, w.busiest(time.Second), 4)
				w.InDelta(20, w.busiest(100*time.Millisecond), 4)
				w.onTime(idsOf(others)...)
			})
		})
	}
}

func TestTrafficUnderItsLimitIsOnTime(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.startNode(scheduler.Options{})
		w.limit(10)
		messages := spread("x", 30, 100*time.Millisecond)
		w.submit(messages...)
		advance(3 * time.Second)
		w.onTime(idsOf(messages)...)
	})
}

func TestRetriesCountTowardsALimit(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.failIf("x", message.Failed, forever)
		w.startNode(scheduler.Options{RetryMin: time.Millisecond, RetryMax: time.Millisecond})
		w.limit(5)
		w.submit(series("x", 5, 0, "")...)
		advance(5 * time.Second)
		w.Equal(5, w.busiest(time.Second))
		w.InDelta(25, len(w.tried()), 1)
	})
}

func TestAChangeOfALimitHoldsAtOnce(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.startNode(scheduler.Options{})
		w.limit(0.1)
		w.submit(series("x", 40, 0, "")...)
		advance(25 * time.Second)
		w.Len(w.tried(), 3)
		w.limit(10)
		advance(950 * time.Millisecond)
		w.Len(w.tried(), 13)
		w.limit(0)
		advance(0)
		w.Len(w.tried(), 40)
	})
}

func TestALimitedTopicKeepsItsPaceThroughControlCallsAndRestarts(t *testing.T) {
	for name, disturb := range map[string]func(*world, *node) *node{
		"the same limit": func(w *world, n *node) *node {
			w.limit(1)
			return n
		},
		"a pause and a resume": func(w *world, n *node) *node {
			_, pauseErr := w.Pause(w.t.Context(), topic)
			_, resumeErr := w.Resume(w.t.Context(), topic)
			w.NoError(errors.Join(pauseErr, resumeErr))
			return n
		},
		"a restart": func(w *world, n *node) *node {
			w.NoError(n.stop())
			return w.startNode(scheduler.Options{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 8, func(w *world) {
				n := w.startNode(scheduler.Options{})
				w.limit(1)
				w.submit(series("x", 200, 0, "")...)
				for range 5 {
					advance(3900 * time.Millisecond)
					n = disturb(w, n)
				}
				w.InDelta(19, len(w.tried()), 3)
				w.Equal(1, w.busiest(time.Second))
			})
		})
	}
}
