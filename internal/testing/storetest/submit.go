package storetest

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func submitChecks() []check {
	return []check{
		{"a message comes back unaltered", messageIsUnaltered},
		{"due times are exact", dueTimesAreExact},
		{"a repeated id is a duplicate or a conflict", repeatedID},
		{"the first use of an id in a batch wins", firstInBatchWins},
		{"of concurrent submits of one id, one is accepted", concurrentSubmits},
		{"a refused message stores nothing and stops no other", refusedMessage},
		{"odd ids work in every call", oddIDs},
		{"a replacement is not touched by the old message's outcome", replaceInFlight},
		{"a namespace keeps its shards and format", namespaceIsFixed},
		{"flushed scripts are sent again", flushedScripts},
	}
}

func messageIsUnaltered(f *fixture) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for _, body := range [][]byte{nil, everyByte, bytes.Repeat(everyByte, message.MaxBodyBytes/256)} {
		m := message.Message{
			Topic: topic, Body: body, Due: past(7), OrderKey: "订单 7", Tag: "paid", Keys: []string{"b", "a"},
			Properties: map[string]string{"x": "1", "line": "a\nb\x00"}, Flag: -7, Room: "hz", TTL: message.MaxDelay,
		}
		accepted := f.add(m)
		m.ID = accepted.ID
		f.Len(m.ID, 20)
		f.Regexp("^[0-9A-F]{32}$", accepted.DeliveryID)
		f.Equal(m, accepted.Message)
		f.Equal(accepted, f.get(m.ID))

		batch := f.claim(m.ID)
		f.Equal(message.Delivery{Message: m, DueAt: accepted.DueAt, DeliveryID: accepted.DeliveryID, Attempt: 1}, batch.Messages[0])
		f.Equal(message.Delivering, f.get(m.ID).State)
		f.ackAll(batch)

		receipt := accepted
		receipt.Body, receipt.State, receipt.Attempts = nil, message.Delivered, 1
		f.Equal(receipt, f.get(m.ID))
	}
}

func dueTimesAreExact(f *fixture) {
	for _, delay := range []time.Duration{1 << 31 * time.Millisecond, 1 << 32 * time.Millisecond, message.MaxDelay} {
		before := f.redisTime()
		accepted := f.add(message.Message{Topic: topic, Due: message.After(delay)})
		f.Equal(delay, accepted.DueAt.Sub(accepted.CreatedAt))
		f.False(accepted.CreatedAt.Before(before), "a delay must not count from before the submit")
		f.Equal(accepted, f.get(accepted.ID))
	}

	// miniredis prints this round score in a form that its own Lua can't read.
	round := time.UnixMilli(2_000_000_000_000).UTC()
	f.open(redisstore.Options{Shards: 1})
	accepted := f.add(message.Message{Topic: topic, Due: message.At(round.Add(-time.Microsecond))})
	f.Equal(round, accepted.DueAt)
	_, next := f.claimUpTo(1)
	f.Equal(redisstore.Next{Untried: round}, next)
}

func repeatedID(f *fixture) {
	large := due("large")
	large.Body = bytes.Repeat([]byte("x"), 10_000)
	for _, m := range []message.Message{due("small"), large} {
		first := f.add(m)
		otherBody, otherTime := m, m
		otherBody.Body, otherTime.Due = append(bytes.Clone(m.Body), '!'), message.After(time.Hour)
		expectDuplicate := func(state message.State) {
			result := f.Submit(f.ctx, m)[0]
			f.NoError(result.Err)
			f.True(result.Duplicate)
			f.Equal(f.get(m.ID), result.Status)
			f.Equal(state, result.State)
			f.Equal(first.DeliveryID, result.DeliveryID)
		}
		expectLive := func(state message.State) {
			expectDuplicate(state)
			for _, result := range f.Submit(f.ctx, otherTime, otherBody) {
				f.ErrorIs(result.Err, message.ErrConflict)
				f.ErrorContains(result.Err, "PUT")
			}
		}
		expectLive(message.Scheduled)
		batch := f.claim(m.ID)
		expectLive(message.Delivering)
		f.ackAll(batch)
		expectDuplicate(message.Delivered)
		f.claim()
	}
}

func firstInBatchWins(f *fixture) {
	results := f.Submit(f.ctx, due("a"), waiting("x"), due("x"), due("a"))
	f.NoError(errors.Join(results[0].Err, results[1].Err, results[3].Err))
	f.ErrorIs(results[2].Err, message.ErrConflict)
	f.Equal([]bool{false, false, true}, []bool{results[0].Duplicate, results[1].Duplicate, results[3].Duplicate})
	f.claim("a")
}

func concurrentSubmits(f *fixture) {
	results := make([]message.Result, 50)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = f.Submit(f.ctx, due("same"))[0] })
	}
	group.Wait()
	accepted := 0
	for _, result := range results {
		f.NoError(result.Err)
		f.Equal(results[0].DeliveryID, result.DeliveryID)
		if !result.Duplicate {
			accepted++
		}
	}
	f.Equal(1, accepted)
	f.claim("same")
}

func refusedMessage(f *fixture) {
	errEmpty := errors.New("empty")
	f.open(redisstore.Options{Shards: 1, Check: func(m *message.Message) error {
		if len(m.Body) == 0 {
			return errEmpty
		}
		return nil
	}})
	empty, timeless := due("empty"), due("timeless")
	empty.Body, timeless.Due = nil, message.Due{}
	results := f.Submit(f.ctx, empty, timeless, due("fine"))
	var invalid *message.InvalidError
	f.ErrorIs(results[0].Err, errEmpty)
	f.ErrorAs(results[1].Err, &invalid)
	f.NoError(results[2].Err)
	_, _, err := f.Replace(f.ctx, empty)
	f.ErrorIs(err, errEmpty)

	for _, result := range f.Submit(f.ctx, many(message.MaxBatchMessages+1, "")...) {
		f.ErrorAs(result.Err, &invalid)
		f.True(invalid.TooLarge)
	}
	f.claim("fine")
}

func oddIDs(f *fixture) {
	f.open(redisstore.Options{})
	for _, id := range []string{"a{b}c", "a/b", "50%", "订单 7", "[", "+", "-"} {
		for _, orderKey := range []string{"", id} {
			m := keyed(waiting(id), orderKey)
			f.add(m)
			_, created, err := f.Replace(f.ctx, m)
			f.NoError(err)
			f.False(created)
			moved, err := f.Reschedule(f.ctx, message.ByID(id), past(1))
			f.NoError(err)
			f.Equal(orderKey, moved.OrderKey)
			f.Equal(moved, f.get(id))
			f.cancel(id, message.CancelOptions{})
		}
	}
	f.Zero(f.counts())
}

func replaceInFlight(f *fixture) {
	for _, outcome := range []redisstore.Settlement{ack(), retry(0), bury(), release()} {
		for _, orderKey := range []string{"", "k"} {
			f.open(redisstore.Options{Shards: 1})
			old := f.add(keyed(due("x"), orderKey))
			batch := f.claim("x")
			m := keyed(due("x"), orderKey)
			m.Body = []byte("new")
			replacement, created, err := f.Replace(f.ctx, m)
			f.NoError(err)
			f.False(created)
			f.NotEqual(old.DeliveryID, replacement.DeliveryID)

			f.settle(batch, outcome)
			f.Equal(replacement, f.get("x"))
			f.Equal(message.Counts{Scheduled: 1, Due: 1}, f.counts())
			f.Equal(replacement.DeliveryID, f.claim("x").Messages[0].DeliveryID)
		}
	}
}

func namespaceIsFixed(f *fixture) {
	f.open(redisstore.Options{Shards: 3})
	same, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
	f.NoError(err)
	f.Equal(3, same.Shards())
	_, err = whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace, Shards: 4})
	f.ErrorContains(err, "has 3 shards, not 4")

	f.NoError(f.client.Set(f.ctx, f.namespace+":format", "3 3 more", 0).Err())
	_, err = whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
	f.ErrorIs(err, redisstore.ErrNewerFormat)
}

func flushedScripts(f *fixture) {
	f.add(due("before"))
	f.NoError(f.client.ScriptFlush(f.ctx).Err())
	f.add(due("after"))
	f.claim("before", "after")
}
