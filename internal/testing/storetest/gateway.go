package storetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// gatewayChecks are about the calls that only a RocketMQ gateway makes. queues.go has its submits.
func gatewayChecks() []check {
	return []check{
		{"a search finds a source id", searchBySourceID},
		{"a check of a batch stores nothing, and needs quota for all of it", checkAll},
		{"a gateway slot is the lowest free number, for good", gatewaySlots},
		{"a note changes only from what was expected, and expires", swapNote},
		{"a submit can be told to stop at another message's receipt", stopAtReceipt},
	}
}

func searchBySourceID(f *fixture) {
	plain, busy := named(waiting("plain"), 0), named(waiting("busy"), 0)
	busy.Body, busy.Tag, busy.Keys = []byte(strings.Repeat("compressed ", 100)), "tag", []string{"a", "b"}
	f.add(plain, busy, sent(waiting("made"), 0))
	for _, m := range []message.Message{plain, busy} {
		f.Equal([]string{m.ID}, f.listIDs(message.Query{Search: m.SourceID}))
	}
}

func swapNote(f *fixture) {
	must(f.SwapNote(f.ctx, "n", "", "first"))(f) // A replay would find its own text.
	f.Equal("first", must(f.SwapNote(f.ctx, "n", "", "rival"))(f))
	f.Equal("first", must(f.SwapNote(f.ctx, "n", "stale", "rival"))(f))
	must(f.SwapNote(f.ctx, "n", "first", "second"))(f)
	f.Equal("second", must(f.SwapNote(f.ctx, "n", "", "rival"))(f))
	f.Positive(f.client.PTTL(f.ctx, f.key("note:n")).Val())
}

func stopAtReceipt(f *fixture) {
	for _, m := range []message.Message{keyed(waiting("keyed"), "k"), sent(waiting("made"), 0), named(waiting("own"), 0)} {
		f.add(m)
		f.end(m.ID)
		other, follower := withBody(m, "other"), m
		if follower.ID += "-next"; !m.Queue.IsZero() {
			other.Queue = queue(1)
		}
		stopped := f.SubmitRequests(f.ctx, redisstore.Request{Message: other, StopsAtReceipt: true}, redisstore.Request{Message: follower})[0]
		f.ErrorIs(stopped.Err, message.ErrConflict, m.ID)
		f.Equal(message.Cancelled, stopped.State, m.ID)
		f.True(f.SubmitRequests(f.ctx, redisstore.Request{Message: m, StopsAtReceipt: true})[0].Duplicate, m.ID)
		f.add(other)
	}
}

func checkAll(f *fixture) {
	f.open(redisstore.Options{Shards: 1, Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxWaiting: 2} }})
	f.NoError(f.CheckAll(f.ctx, waiting("a"), waiting("b")))
	f.ErrorIs(f.CheckAll(f.ctx, waiting("a"), waiting("b"), waiting("c")), message.ErrQuota)
	f.ErrorContains(f.CheckAll(f.ctx, waiting("a"), waiting("\n")), "id: ")
	f.Zero(f.counts())
	f.add(waiting("a"), waiting("b"))
}

func gatewaySlots(f *fixture) {
	names, got := []string{"a/0", "a/1", "b/0", "b/1", "c/0"}, make([]map[string]int, 4)
	f.race(len(got), func(node int, view redisstore.View) {
		got[node] = map[string]int{}
		for i := range names {
			name := names[(i+node)%len(names)]
			if slot, err := view.GatewaySlots().Slot(f.ctx, name); err == nil {
				got[node][name] = slot
			}
		}
	})
	slots := f.GatewaySlots()
	all := must(slots.Slots(f.ctx))(f)
	f.Equal([]int{0, 1, 2, 3, 4}, slices.Sorted(maps.Values(all)))
	for _, seen := range got {
		f.Equal(all, seen)
	}

	key := f.key("gateway-slots")
	for slot := len(names); slot < redisstore.MaxGatewaySlots; slot++ {
		f.NoError(f.client.HSet(f.ctx, key, fmt.Sprint("old/", slot), slot).Err())
	}
	f.ErrorIs(errOf(slots.Slot(f.ctx, "new/0")), redisstore.ErrNoGatewaySlot)
	f.Equal(all["a/0"], must(slots.Slot(f.ctx, "a/0"))(f))
	f.NoError(f.client.HDel(f.ctx, key, "old/9", "old/7").Err())
	f.Equal(7, must(slots.Slot(f.ctx, "new/0"))(f))
	f.Error(errOf(slots.Slot(f.ctx, "")))
}
