package storetest

import (
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func cancelChecks() []check {
	return []check{
		{"repeated and unknown cancels lower the count by one", cancelCountsOnce},
		{"a cancel is too late once a message may have been sent", cancelTooLate},
		{"a forced cancel stops retries and keeps the flag", forcedCancel},
		{"a forced cancel holds after its receipt has gone", forcedCancelOutlivesReceipt},
		{"a takeover revives nothing that was cancelled or replaced in flight", takeoverRevivesNothing},
		{"a cancel that races a claim is true either way", cancelRacesClaim},
		{"a remembered cancel holds for any order key, for its time", rememberedCancel},
		{"an id alone names the live message, then the newest receipt", idAlone},
		{"a reschedule moves the one delivery", rescheduleMoves},
	}
}

func cancelCountsOnce(f *fixture) {
	f.open(redisstore.Options{})
	f.add(waiting("a"), waiting("b"), waiting("c"))
	answers := make([]error, 3)
	var group sync.WaitGroup
	for i := range answers {
		group.Go(func() { _, answers[i] = f.Cancel(f.ctx, message.ByID("a"), message.CancelOptions{}) })
	}
	group.Wait()
	f.Equal(make([]error, 3), answers)
	f.Equal(f.get("a"), f.cancel("a", message.CancelOptions{}))
	for i := range 5 {
		_, err := f.Cancel(f.ctx, message.ByID(fmt.Sprint("unknown", i)), message.CancelOptions{})
		f.ErrorIs(err, message.ErrNotFound)
	}
	f.Equal(message.Counts{Scheduled: 2}, f.counts())
}

func cancelTooLate(f *fixture) {
	tooLate := func(id string) {
		_, err := f.Cancel(f.ctx, message.ByID(id), message.CancelOptions{})
		f.ErrorIs(err, message.ErrTooLate, id)
	}
	ids := []string{"sending", "delivered", "timed out", "dead after a time-out", "failed", "dead", "released"}
	for _, id := range ids {
		f.add(due(id))
	}
	batch := f.claim(ids...)
	timedOut, lastTimedOut := retry(time.Hour), bury()
	timedOut.MaybeSent, lastTimedOut.MaybeSent = true, true
	for i, outcome := range []redisstore.Settlement{ack(), timedOut, lastTimedOut, retry(time.Hour), bury(), release()} {
		f.settle(batch, outcome, i+1)
	}
	for _, id := range ids[:4] {
		tooLate(id)
	}
	for _, id := range ids[4:] {
		f.False(f.cancel(id, message.CancelOptions{}).MaybeSent)
	}
	for _, id := range ids[:3] {
		_, err := f.Reschedule(f.ctx, message.ByID(id), message.After(time.Hour))
		f.ErrorIs(err, message.ErrTooLate, id)
	}
	f.Equal(message.Counts{Scheduled: 1, Due: 1, Delivering: 1, Dead: 1}, f.counts())
}

func forcedCancel(f *fixture) {
	force := message.CancelOptions{Force: true}
	f.add(due("sending"), due("delivered"), waiting("untried"))
	batch := f.claim("sending", "delivered")
	f.settle(batch, ack(), 1)

	f.True(f.cancel("sending", force).MaybeSent)
	f.False(f.cancel("untried", force).MaybeSent)
	_, err := f.Cancel(f.ctx, message.ByID("delivered"), force)
	f.ErrorIs(err, message.ErrTooLate)

	f.settle(batch, retry(0), 0)
	f.claim()
	f.Zero(f.counts())
	f.True(f.cancel("sending", force).MaybeSent)
	_, err = f.Cancel(f.ctx, message.ByID("sending"), message.CancelOptions{})
	f.ErrorIs(err, message.ErrTooLate, "a plain cancel would promise that it was never sent")
}

func forcedCancelOutlivesReceipt(f *fixture) {
	f.open(redisstore.Options{Shards: 1, Receipts: time.Second})
	f.add(due("refused"), due("failed"))
	batch := f.claim("refused", "failed")
	f.cancel("refused", message.CancelOptions{Force: true})
	f.cancel("failed", message.CancelOptions{Force: true})
	f.wait(time.Second)
	f.tidy()
	f.settle(batch, bury(), 0)
	f.settle(batch, retry(0), 1)
	f.Empty(f.leftovers())
}

// The cancelled and replaced messages have no records by the takeover, and so could pass for corrupt ones.
func takeoverRevivesNothing(f *fixture) {
	f.open(redisstore.Options{Shards: 1, Receipts: time.Second})
	f.add(due("cancelled"), due("replaced"), due("acked"))
	batch := f.claim("cancelled", "replaced", "acked")
	f.cancel("cancelled", message.CancelOptions{Force: true})
	f.cancel("acked", message.CancelOptions{Force: true})
	f.settle(batch, ack(), 2)
	_, _, err := f.Replace(f.ctx, due("replaced"))
	f.NoError(err)
	f.settle(f.claim("replaced"), bury())
	_, err = f.Purge(f.ctx, topic)
	f.NoError(err)
	f.wait(time.Second)
	f.tidy()
	f.add(due("has a receipt"))
	f.claim("has a receipt")
	f.cancel("has a receipt", message.CancelOptions{Force: true})

	f.Zero(f.takeOver())
	f.Zero(f.counts())
	meta, err := f.client.HGetAll(f.ctx, f.key("meta")).Result()
	f.NoError(err)
	for field := range meta {
		f.NotContains(field, "overtaken:", "a mark must go with its claim")
	}
}

func cancelRacesClaim(f *fixture) {
	messages := many(100, "")
	f.add(messages...)
	answers := make([]error, len(messages))
	var group sync.WaitGroup
	for i, m := range messages {
		group.Go(func() { _, answers[i] = f.Cancel(f.ctx, m.Ref(), message.CancelOptions{}) })
	}
	claimed := map[string]bool{}
	for range 20 {
		batch, _ := f.claimUpTo(5)
		for _, id := range idsOf(batch) {
			claimed[id] = true
		}
	}
	group.Wait()
	for i, m := range messages {
		if claimed[m.ID] {
			f.ErrorIs(answers[i], message.ErrTooLate)
		} else {
			f.NoError(answers[i])
		}
	}
	f.Equal(message.Counts{Delivering: len(claimed)}, f.counts())
}

func rememberedCancel(f *fixture) {
	f.open(redisstore.Options{})
	f.cancel("early", message.CancelOptions{Remember: time.Hour})
	f.cancel("early", message.CancelOptions{})
	for _, orderKey := range []string{"", "a", "b", "c"} {
		result := f.Submit(f.ctx, keyed(due("early"), orderKey))[0]
		f.NoError(result.Err)
		f.Equal(message.Cancelled, result.State)
		f.True(result.Duplicate)
	}
	f.Zero(f.counts())

	f.add(waiting("known"))
	f.NotEmpty(f.cancel("known", message.CancelOptions{Remember: time.Hour}).DeliveryID)
	f.Equal(message.Cancelled, f.Submit(f.ctx, keyed(due("known"), "k"))[0].State)

	f.cancel("brief", message.CancelOptions{Remember: 20 * time.Millisecond})
	f.wait(21 * time.Millisecond)
	f.add(due("brief"))
}

func idAlone(f *fixture) {
	f.open(redisstore.Options{})
	f.add(waiting("o1"))
	f.cancel("o1", message.CancelOptions{})
	again := f.add(keyed(waiting("o1"), "k1"))
	f.waitUntil(again.CreatedAt.Add(5 * time.Millisecond))
	f.Equal(again.DeliveryID, f.cancel("o1", message.CancelOptions{}).DeliveryID)
	f.Zero(f.counts())
	f.Equal(again.DeliveryID, f.get("o1").DeliveryID)

	f.add(keyed(waiting("o1"), "k2"), keyed(waiting("o1"), "k3"))
	_, err := f.Cancel(f.ctx, message.ByID("o1"), message.CancelOptions{})
	f.ErrorIs(err, message.ErrAmbiguous)
	unkeyed, _, err := f.Replace(f.ctx, waiting("o1"))
	f.NoError(err)
	f.Equal(unkeyed, f.get("o1"))
	_, err = f.Get(f.ctx, message.Ref{ID: "o1", OrderKey: "k4"})
	f.ErrorIs(err, message.ErrNotFound)
}

func rescheduleMoves(f *fixture) {
	first := f.add(due("x"))
	later, err := f.Reschedule(f.ctx, message.ByID("x"), message.After(time.Hour))
	f.NoError(err)
	f.Equal(later, f.get("x"))
	f.Equal(first.DeliveryID, later.DeliveryID)
	f.Equal(first.CreatedAt, later.CreatedAt)
	f.claim()

	soon, err := f.Reschedule(f.ctx, message.ByID("x"), message.After(10*time.Millisecond))
	f.NoError(err)
	f.waitUntil(soon.DueAt)
	f.Equal([]string{"x"}, f.drain(f.ackAll))
	f.Zero(f.counts())
}
