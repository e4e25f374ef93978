package storetest

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func upkeepChecks() []check {
	return []check{
		{"nothing outlives its receipt", nothingIsLeft},
		{"a ttl that has run out makes a dead letter", ttlRunsOut},
		{"a redrive starts afresh, but keeps the delivery id and the flag", redriveAfresh},
		{"dead letters go after their retention, counted from their death", deadRetention},
		{"only an earlier submit sends a hint", hints},
		{"a layout is kept for 30 days after its last use", layoutsAreKept},
	}
}

func layoutsAreKept(f *fixture) {
	key := f.namespace + ":layout:hz/orders"
	assertLifetime := func() { f.InDelta(30*24, f.client.TTL(f.ctx, key).Val().Hours(), 1) }
	layout, err := f.LoadLayout(f.ctx, "hz/orders")
	f.NoError(err)
	f.Nil(layout)

	f.NoError(f.SaveLayout(f.ctx, "hz/orders", []byte("[]")))
	assertLifetime()
	f.NoError(f.client.Expire(f.ctx, key, time.Hour).Err())
	layout, err = f.LoadLayout(f.ctx, "hz/orders")
	f.NoError(err)
	f.Equal("[]", string(layout))
	assertLifetime()
}

// tidy does what a shard's owner does, and checks that it is told to.
func (f *fixture) tidy() {
	shardStatus, err := f.lease.Renew(f.ctx, 0)
	f.NoError(err)
	f.True(shardStatus.NeedsTidy)
	f.NoError(f.Tidy(f.ctx, 0))
}

func nothingIsLeft(f *fixture) {
	f.open(redisstore.Options{Shards: 1, Receipts: time.Second})
	rich := keyed(due("rich"), "k")
	rich.Body, rich.TTL = bytes.Repeat([]byte{'x'}, 10_000), message.MaxDelay
	richToCancel := rich
	richToCancel.ID = "cancelled"
	f.add(append(many(300, ""), rich, richToCancel, due("reused"), due("late"))...)
	f.cancel("cancelled", message.CancelOptions{Remember: time.Second})
	f.drain(f.ackAll)
	reused, _, err := f.Replace(f.ctx, waiting("reused"))
	f.NoError(err)

	f.waitUntil(reused.CreatedAt.Add(time.Second))
	_, err = f.Get(f.ctx, message.ByID("rich"))
	f.ErrorIs(err, message.ErrNotFound, "a receipt goes by its age, swept or not")
	f.add(waiting("late"))
	f.tidy()
	f.Equal(reused, f.get("reused"))

	f.cancel("reused", message.CancelOptions{})
	f.cancel("late", message.CancelOptions{})
	f.wait(time.Second)
	f.tidy()
	f.Empty(f.leftovers())
}

func ttlRunsOut(f *fixture) {
	withTTL := func(m message.Message) message.Message {
		m.TTL = time.Minute
		return m
	}
	f.add(withTTL(due("at its claim")), withTTL(waiting("not yet due")))
	f.claim()
	f.Equal(message.ReasonExpired, f.get("at its claim").Reason)
	f.Equal("expired", f.get("at its claim").LastError)

	f.add(keyed(due("head"), "k"))
	f.settle(f.claim("head"), retry(time.Hour))
	f.add(withTTL(keyed(due("behind its key"), "k")))
	f.claim()
	f.add(withTTL(due("never claimed")))
	f.tidy()
	f.Equal(message.ReasonExpired, f.get("behind its key").Reason)
	f.Equal(message.Counts{Scheduled: 2, Due: 1, Dead: 3}, f.counts())

	revived, err := f.Reschedule(f.ctx, message.ByID("never claimed"), message.After(0))
	f.NoError(err)
	f.waitUntil(revived.DueAt)
	f.claim("never claimed")
}

func redriveAfresh(f *fixture) {
	accepted := f.add(due("x"))
	last := bury()
	last.MaybeSent, last.Fault = true, true
	f.settle(f.claim("x"), last)
	count, err := f.Redrive(f.ctx, topic)
	f.NoError(err)
	f.Equal(1, count)

	status := f.get("x")
	want := accepted
	want.MaybeSent, want.DueAt, want.Due = true, status.DueAt, status.Due
	f.Equal(want, status)
	f.False(status.DueAt.Before(accepted.CreatedAt))
	f.waitUntil(status.DueAt)
	faults, lastAttempt := f.claim("x").Faults(0)
	f.Zero(faults)
	f.Zero(lastAttempt)
}

func deadRetention(f *fixture) {
	f.open(redisstore.Options{Shards: 1, DeadRetention: time.Hour})
	f.add(keyed(due("x"), "k"))
	f.settle(f.claim("x"), bury())
	f.NoError(f.Tidy(f.ctx, 0))
	f.Equal(message.Counts{Dead: 1}, f.counts(), "it was due long ago, but died just now")

	f.open(redisstore.Options{Shards: 1, DeadRetention: 20 * time.Millisecond})
	f.add(keyed(due("x"), "k"))
	f.settle(f.claim("x"), bury())
	f.wait(20 * time.Millisecond)
	f.tidy()
	f.Empty(f.leftovers())
}

func hints(f *fixture) {
	ctx, stop := context.WithCancel(f.ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	received := make(chan redisstore.Hint, 10)
	group.Go(func() { f.Watch(ctx, func(hint redisstore.Hint) { received <- hint }) })
	f.ElementsMatch([]redisstore.Hint{{}, {Nodes: true}}, []redisstore.Hint{<-received, <-received}, "a new subscription may have missed hints")

	first := f.add(waiting("first"))
	f.add(waiting("later"))
	earlier := f.add(due("earlier"))
	f.Equal(redisstore.Hint{Topic: topic, At: first.DueAt}, <-received)
	f.Equal(redisstore.Hint{Topic: topic, At: earlier.DueAt}, <-received)

	_, err := f.NewNode().Heartbeat(f.ctx, time.Minute)
	f.NoError(err)
	f.Equal(redisstore.Hint{Nodes: true}, <-received, "a node has come")
	f.NoError(f.lease.HandOver(f.ctx))
	f.Equal(redisstore.Hint{Nodes: true}, <-received, "a shard is free")
}
