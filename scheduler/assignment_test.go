package scheduler_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

// shardCounts returns how many shards each node has, in rising order, and checks that none is free.
func (w *world) shardCounts() []int {
	members, err := w.NewNode().Heartbeat(w.t.Context(), 0)
	w.NoError(err)
	held := map[string]int{}
	for _, lease := range members.Shards {
		w.NotEmpty(lease.Node)
		held[lease.Node]++
	}
	return slices.Sorted(maps.Values(held))
}

// spread returns messages for every shard, due at even steps.
func spread(prefix string, count int, step time.Duration) (messages []message.Message) {
	for i := range count {
		messages = append(messages, after(fmt.Sprint(prefix, i), time.Duration(i+1)*step))
	}
	return messages
}

// lateness returns how late the latest first attempt was.
func (w *world) lateness() (worst time.Duration) {
	for _, a := range w.tried() {
		worst = max(worst, a.at.Sub(a.DueAt))
	}
	return worst
}

func TestNodesShareEvenlyAsTheyComeAndGoAndNothingIsLate(t *testing.T) {
	simulate(t, 7, func(w *world) {
		w.hang(2500*time.Millisecond, everything)
		messages := spread("x", 160, 100*time.Millisecond)
		w.submit(messages...)
		shares := [][]int{
			{7}, {3, 4}, {2, 2, 3}, {1, 2, 2, 2}, {1, 1, 1, 2, 2}, {1, 1, 1, 1, 1, 2}, {1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1},
		}
		var nodes []*node
		for _, want := range shares {
			nodes = append(nodes, w.startNode(scheduler.Options{}))
			w.Equal(want, w.shardCounts(), "at once")
			advance(1050 * time.Millisecond)
		}
		for i, n := range nodes[1:] {
			n.cancel()
			advance(0)
			w.Equal(shares[len(shares)-2-i], w.shardCounts(), "at once, though sends are in flight")
			advance(1050 * time.Millisecond)
		}
		advance(5 * time.Second)
		w.onTime(idsOf(messages)...)
		w.Zero(w.counts())
	})
}

func TestAKeyKeepsItsOrderThroughAHandOver(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.hang(7*time.Second, everything)
		first := w.startNode(scheduler.Options{})
		line := series("x", 2, 0, "k")
		w.submit(line...)
		advance(100 * time.Millisecond)
		first.cancel()
		w.startNode(scheduler.Options{})
		advance(time.Minute)
		w.Equal(idsOf(line), w.acceptedIDs())
		w.Equal(7*time.Second, w.accepted()[1].at.Sub(w.start), "as soon as the old owner has settled the first")
	})
}

func TestAKilledNodesShardsAreSharedWithinItsLease(t *testing.T) {
	simulate(t, 6, func(w *world) {
		doomed := w.startNode(scheduler.Options{})
		w.startNode(scheduler.Options{})
		w.startNode(scheduler.Options{})
		messages := spread("x", 100, 100*time.Millisecond)
		w.submit(messages...)
		advance(2050 * time.Millisecond)
		doomed.kill()
		advance(6 * time.Second)
		w.Equal([]int{3, 3}, w.shardCounts())
		advance(2 * time.Second)
		w.ElementsMatch(idsOf(messages), w.acceptedIDs())
		w.InDelta(5.5, w.lateness().Seconds(), 0.5)
	})
}

func TestANodeFrozenAfterItsClaimSendsNothingWhenItWakes(t *testing.T) {
	simulate(t, 1, func(w *world) {
		var frozen atomic.Bool
		thaw := make(chan struct{})
		w.startNodeOn(&link{before: func(cmds []redis.Cmder) error {
			if readsItsClaim := cmds[0].Name() == "hmget"; readsItsClaim {
				frozen.Store(true)
			}
			if frozen.Load() {
				<-thaw
			}
			return nil
		}}, scheduler.Options{})
		w.submit(after("x", 0))
		advance(time.Second)
		w.startNode(scheduler.Options{})
		advance(9 * time.Second)
		w.Equal([]string{"x"}, w.acceptedIDs())

		reused, _, err := w.Replace(w.t.Context(), after("x", time.Minute))
		w.NoError(err)
		close(thaw)
		advance(30 * time.Second)
		w.Equal(reused, w.get("x"))
		w.Len(w.tried(), 1)
	})
}

func TestAfterAnOutageOfRedisEachNodeKeepsItsShards(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.hang(2*time.Second, everything)
		nodes := []*node{w.startNode(scheduler.Options{}), w.startNode(scheduler.Options{})}
		messages := series("x", 20, 0, "")
		w.submit(messages...)
		advance(500 * time.Millisecond)
		for _, cut := range []bool{true, false} {
			for _, n := range nodes {
				n.link.cut.Store(cut)
				advance(500 * time.Millisecond)
			}
			advance(20 * time.Second)
		}
		w.ElementsMatch(idsOf(messages), w.acceptedIDs(), "none is repeated")
		w.Equal([]int{2, 2}, w.shardCounts())
	})
}

func TestShardsThatANodeNeverTakesComeBackAndStay(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.startNode(scheduler.Options{})
		w.startNodeOn(&link{before: func(cmds []redis.Cmder) error {
			if slices.Contains(cmds[0].Args(), "take") {
				return errCut
			}
			return nil
		}}, scheduler.Options{})
		advance(4 * time.Second)
		messages := spread("x", 100, 500*time.Millisecond)
		w.submit(messages...)
		advance(50 * time.Second)
		w.onTime(idsOf(messages)...)
	})
}

func TestANodeThatMeetsANewerRecordLeavesOnlyItsShardAlone(t *testing.T) {
	simulate(t, 2, func(w *world) {
		var log bytes.Buffer
		n := w.startNode(scheduler.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		w.submit(after("newer", time.Second))
		records := w.server.Keys()[slices.IndexFunc(w.server.Keys(), func(key string) bool { return strings.HasSuffix(key, ":records") })]
		fields, err := w.server.HKeys(records)
		w.NoError(err)
		stored := w.server.HGet(records, fields[0])
		w.server.HSet(records, fields[0], stored[:1]+"\xff"+stored[2:])
		w.submit(series("x", 20, 2*time.Second, "")...)
		advance(30 * time.Second)
		w.NotEmpty(w.accepted())
		w.Zero(w.lateness())
		w.Zero(w.counts().Dead)

		w.server.HSet(records, fields[0], stored) // So the next node stands for an upgraded one.
		w.startNode(scheduler.Options{})
		advance(3 * time.Second)
		w.Len(w.accepted(), 21)
		w.NoError(n.stop())
		w.Equal(1, strings.Count(log.String(), "upgrade this node"))
	})
}
