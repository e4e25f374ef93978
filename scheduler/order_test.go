package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

func TestOneKeyAndDueTimeArriveInOrderOfSubmission(t *testing.T) {
	simulate(t, 2, func(w *world) {
		messages := series("x", 5000, time.Second, "k")
		w.startNode(scheduler.Options{})
		w.submit(messages...)
		advance(time.Second)
		w.Equal(idsOf(messages), w.acceptedIDs())
	})
}

func TestNothingOvertakesAFailingHeadAndOtherKeysAreOnTime(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.failIf("head", message.Failed, 20*time.Second)
		first := w.startNode(scheduler.Options{RetryMax: 5 * time.Second})
		line := slices.Concat(series("head", 1, 0, "k"), series("behind", 2000, 0, "k"))
		others := series("other", 5, time.Second, "k2")
		w.submit(slices.Concat(line, others)...)
		advance(10 * time.Second)
		w.onTime(idsOf(others)...)

		w.NoError(first.stop())
		w.startNode(scheduler.Options{RetryMax: 5 * time.Second})
		advance(16 * time.Second)
		w.Equal(idsOf(slices.Concat(others, line)), w.acceptedIDs())
	})
}

// hang makes the destination take its time over the messages that match.
func (w *world) hang(d time.Duration, match func(message.Delivery) bool) {
	w.answer = func(m message.Delivery) message.Outcome {
		if match(m) {
			<-time.After(d)
		}
		return accepted()
	}
}

func everything(message.Delivery) bool { return true }

func TestASlowKeyHoldsUpNoOtherInItsBatch(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.hang(10*time.Second, func(m message.Delivery) bool { return m.OrderKey == "slow" })
		w.startNode(scheduler.Options{})
		quick := slices.Concat(series("quick", 1, time.Second, "quick"), series("next", 1, 2*time.Second, "quick"))
		w.submit(slices.Concat(series("slow", 1, time.Second, "slow"), quick)...)
		advance(2 * time.Second)
		w.onTime(idsOf(quick)...)
		w.Equal(message.Counts{Delivering: 1}, w.counts())
	})
}

func TestAKeyThatHangsInAFullBatchHoldsUpTheNextOnlyBriefly(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.hang(time.Second, func(m message.Delivery) bool { return m.ID == "slow00300" })
		w.startNode(scheduler.Options{})
		w.submit(slices.Concat(series("slow", 300, time.Second, "slow"), series("quick", 1, time.Second, "quick"))...)
		advance(time.Second + 100*time.Millisecond)
		w.Equal([]string{"quick00001"}, w.acceptedIDs())
	})
}

func TestOnlyWhatWasTriedIsTooLateToCancel(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.slots = make(chan struct{}, 8)
		w.hang(10*time.Second, everything)
		w.startNode(scheduler.Options{})
		messages := series("x", 400, time.Second, "")
		w.submit(messages...)
		advance(3*time.Second + 500*time.Millisecond)

		var tooLate []string
		for _, m := range messages {
			if err := w.cancel(m.ID); err != nil {
				w.ErrorIs(err, message.ErrTooLate)
				tooLate = append(tooLate, m.ID)
			}
		}
		advance(20 * time.Second)
		w.Len(tooLate, 8)
		w.ElementsMatch(tooLate, w.acceptedIDs())
	})
}

func TestAHangingTopicLeavesRoomForOthers(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.hang(time.Minute, func(m message.Delivery) bool { return m.Topic == "hangs" })
		w.startNode(scheduler.Options{})
		heavy := series("heavy", 40, 0, "")
		body := make([]byte, 1<<20)
		for i := range heavy {
			heavy[i].Topic, heavy[i].Body = "hangs", body
		}
		w.submit(append(heavy, after("other", time.Second))...)
		advance(time.Second)
		w.onTime("other")
		w.InDelta(16, w.counts().Delivering, 1, "one topic gets half of the 32 MiB")
		advance(3 * time.Minute)
		w.Len(w.acceptedIDs(), 41)
	})
}
