package scheduler_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

func TestACleanStopFinishesWhatIsInFlightAndRepeatsNothing(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.slots = make(chan struct{}, 4)
		// This outlasts a lease, so a stopping node must renew its right to settle.
		w.hang(10*time.Second, everything)
		first := w.startNode(scheduler.Options{})
		messages := series("x", 12, time.Second, "")
		w.submit(messages...)
		advance(1500 * time.Millisecond)
		w.startNode(scheduler.Options{})

		w.NoError(first.stop())
		w.Equal(11*time.Second, time.Since(w.start))
		advance(30 * time.Second)
		w.ElementsMatch(idsOf(messages), w.acceptedIDs())
		for _, m := range messages {
			w.False(w.get(m.ID).MaybeSent)
		}
	})
}

func TestAfterAKillARestartDeliversEverythingUnprodded(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.hang(time.Second, everything)
		first := w.startNode(scheduler.Options{})
		line := series("x", 3, 0, "k")
		w.submit(append(slices.Clone(line), after("later", 2*time.Second))...)
		advance(500 * time.Millisecond)
		first.kill()

		w.startNode(scheduler.Options{})
		advance(10 * time.Second)
		w.Zero(w.counts())
		inLine := slices.DeleteFunc(w.accepted(), func(a attempt) bool { return a.OrderKey == "" })
		w.Len(inLine, 4)
		for i, id := range []string{line[0].ID, line[0].ID, line[1].ID, line[2].ID} {
			w.Equal(id, inLine[i].ID)
		}
		w.Equal(inLine[0].DeliveryID, inLine[1].DeliveryID)
		w.True(w.get(line[0].ID).MaybeSent)
		w.ErrorContains(first.wait(), "may be sent again")
	})
}

func TestAnOutageOfRedisRepeatsNothing(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.hang(time.Second, everything)
		n := w.startNode(scheduler.Options{})
		w.submit(after("in flight", 0), after("due meanwhile", 5*time.Second))
		advance(500 * time.Millisecond)
		n.link.cut.Store(true)
		advance(time.Minute)
		n.link.cut.Store(false)
		advance(2 * time.Second)
		w.Equal([]string{"in flight", "due meanwhile"}, w.acceptedIDs())
		w.Zero(w.counts())
	})
}

func TestALostReplyLosesAndRepeatsNothing(t *testing.T) {
	// The commands are the claim, the read of its records unless they are few, and the ack.
	for count, commands := range map[int]int64{1: 2, 20: 3} {
		for lost := range commands {
			simulate(t, 1, func(w *world) {
				n := w.startNode(scheduler.Options{})
				w.submit(after("first", 0))
				advance(100 * time.Millisecond)
				ids := []string{"first"}
				for i := range count {
					ids = append(ids, strconv.Itoa(i))
					w.submit(after(strconv.Itoa(i), time.Second))
				}
				advance(999 * time.Millisecond)
				target := n.link.commands.Load() + lost + 1
				lose := func(redis.Cmder) bool { return n.link.commands.Load() == target }
				n.link.loseReply.Store(&lose)

				advance(500 * time.Millisecond)
				w.ElementsMatch(ids, w.acceptedIDs())
				w.Greater(n.link.commands.Load(), target)
				w.Equal(message.Delivered, w.get("0").State)
				w.False(w.get("0").MaybeSent)
			})
		}
	}
}

func TestARedisThatComesBackEmptyIsAWarningAndWedgesNoNode(t *testing.T) {
	simulate(t, 2, func(w *world) {
		var log bytes.Buffer
		n := w.startNode(scheduler.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		w.server.FlushAll()
		w.submit(after("x", time.Second))
		advance(time.Second)
		w.onTime("x")
		advance(10 * time.Second)
		w.NoError(n.stop())
		w.Equal(1, strings.Count(log.String(), "come back empty"))
	})
}

func TestANodeStopsIfItsNamespaceIsMadeAnewWithOtherShards(t *testing.T) {
	simulate(t, 2, func(w *world) {
		n := w.startNode(scheduler.Options{})
		w.server.FlushAll()
		_, err := whole.Open(w.t.Context(), redistest.Client(w.t, w.server), redisstore.Options{Shards: 3})
		w.NoError(err)
		w.ErrorIs(n.wait(), redisstore.ErrShardCount)
	})
}
