package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

func TestEachMessageArrivesAtItsOwnMillisecond(t *testing.T) {
	simulate(t, 16, func(w *world) {
		w.startNode(scheduler.Options{})
		messages := make([]message.Message, 1000)
		for i := range messages {
			messages[i] = after(fmt.Sprint(i), time.Second+time.Duration(i)*time.Millisecond)
		}
		w.submit(messages...)
		advance(2 * time.Second)
		w.onTime(idsOf(messages)...)
	})
}

func TestAnEarlierSubmitWakesThePoller(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.startNode(scheduler.Options{})
		w.submit(after("in six hours", 6*time.Hour))
		advance(10*time.Second + 100*time.Millisecond)
		w.submit(after("in a second", time.Second))
		advance(time.Second)
		w.onTime("in a second")
	})
}

func TestADistantMessageIsOnTimeAndCostsOnlyRenewals(t *testing.T) {
	simulate(t, 1, func(w *world) {
		n := w.startNode(scheduler.Options{})
		w.submit(after("x", time.Minute+123*time.Millisecond))
		before := n.link.commands.Load()
		advance(time.Minute)
		w.EqualValues(5*30, n.link.commands.Load()-before, "a renewal and a heartbeat every two seconds")
		advance(time.Second)
		w.onTime("x")
	})
}

func TestAThousandIdleTopicsCostNoMoreThanOne(t *testing.T) {
	idleCost := func(topics int) (commands int) {
		simulate(t, 2, func(w *world) {
			messages := series("x", topics, time.Hour, "")
			for i := range messages {
				messages[i].Topic = fmt.Sprint("topic-", i)
			}
			w.submit(messages...)
			w.startNode(scheduler.Options{})
			before := w.server.CommandCount() // It counts the commands within scripts too.
			advance(10 * time.Second)
			commands = w.server.CommandCount() - before
		})
		return commands
	}
	assert.InDelta(t, idleCost(1), idleCost(1000), 10, "a new connection takes a few")
}

func TestANodesOwnClockDoesNotMatter(t *testing.T) {
	for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		simulate(t, 2, func(w *world) {
			n := w.startSkewedNode(skew)
			w.NoError(n.store.Submit(w.t.Context(), after("x", 3*time.Second))[0].Err)
			advance(10 * time.Second)
			w.Len(w.accepted(), 1)
			w.Equal(3*time.Second, w.accepted()[0].at.Sub(w.start))
			w.Equal(3*time.Second+skew, w.accepted()[0].DueAt.Sub(w.start))
		})
	}
}

func TestARescheduleCountsFromNowAndDeliversOnce(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.startNode(scheduler.Options{})
		w.submit(after("x", 3*time.Second))
		advance(2 * time.Second)
		_, err := w.Reschedule(w.t.Context(), message.ByID("x"), message.After(4*time.Second))
		w.NoError(err)
		w.Equal(6*time.Second, w.get("x").DueAt.Sub(w.start))
		advance(10 * time.Second)
		w.onTime("x")
		w.Equal(6*time.Second, w.accepted()[0].at.Sub(w.start))
	})
}

func TestATTLCountsFromTheDueTime(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.startNode(scheduler.Options{})
		m := after("x", 3*time.Second)
		m.TTL = time.Second
		w.submit(m)
		advance(5 * time.Second)
		w.onTime("x")
	})
}

func TestRedisClockAloneSaysWhatIsDue(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.startNode(scheduler.Options{})
		w.submit(after("x", time.Second))
		w.server.SetTime(time.Now().Add(999 * time.Millisecond))
		advance(1100 * time.Millisecond)
		w.Empty(w.tried(), "the node's clock has passed the due time, but Redis's hasn't")
		w.server.SetTime(time.Time{})
		advance(time.Millisecond)
		w.Equal([]string{"x"}, w.acceptedIDs())
	})
}

func TestReceiptsAreSweptWithNoProd(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.startNode(scheduler.Options{})
		w.submit(after("x", 0))
		advance(10*time.Minute + 2*time.Second)
		w.Len(w.server.Keys(), 3, "only the format, the roster and the lease are left: %v", w.server.Keys())
	})
}
