package storetest

import (
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func retryChecks() []check {
	return []check{
		{"a retry may work its time out afresh, but not ask for another", retriedTimes},
		{"a delay that is given again counts from each try", retriedDelay},
		{"a retry carries the same in every field, but for what a way in adds", retriedFields},
		{"a retry is known by the time first asked for", retryAfterReschedule},
		{"an id that has ended takes a new message", endedIDIsFree},
		{"a new message under an ended id keeps its place in its key's order", reusedIDKeepsOrder},
		{"a request that is read again is a duplicate, with its delivery id", requestReadAgain},
		{"a request that is no retry passes a receipt and a remembered cancel", requestAnew},
	}
}

func withDue(m message.Message, due message.Due) message.Message {
	m.Due = due
	return m
}

// retriedTimes says when each try was made, so that it needs no clock.
func retriedTimes(f *fixture) {
	start := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(d time.Duration) message.Due { return message.At(start.Add(d)) }
	const s, m = time.Second, time.Minute
	after := message.After
	for i, c := range []struct {
		name         string
		first, again message.Due
		later        time.Duration
		isRetry      bool
	}{
		{"the same delay", after(5 * s), after(5 * s), m, true},
		{"the same instant", at(30 * m), at(30 * m), m, true},
		{"now plus the same delay", at(30 * m), at(31*m + 40*time.Millisecond), m, true},
		{"that, rounded to seconds", at(30 * m), at(30*m + s), 300 * time.Millisecond, true},
		{"what is left until a deadline", after(30 * m), after(29*m + s), m, true},
		{"the first try, read after its retry", after(29 * m), after(30 * m), -m, true},
		{"a longer delay", after(5 * s), after(8 * s), 0, false},
		{"a slightly longer delay", after(5 * s), after(6 * s), 0, false},
		{"a far longer delay", after(5 * s), after(72 * time.Hour), s, false},
		{"a shorter delay", after(time.Hour), after(s), s, false},
		{"a delay between the two readings", after(30 * m), after(29*m + 30*s), m, false},
		{"an instant between the two readings", at(30 * m), at(35 * m), 10 * m, false},
		{"a slightly earlier instant", at(30 * m), at(30*m - s), 0, false},
		{"a short delay once the deadline has passed", after(2 * s), after(s), 2100 * time.Millisecond, false},
		{"another instant in the past", at(-time.Hour), at(s - time.Hour), s, false},
	} {
		first := redisstore.Request{Message: withDue(due(fmt.Sprint(i)), c.first), CreatedAt: start}
		again := redisstore.Request{Message: withDue(first.Message, c.again), CreatedAt: start.Add(c.later)}
		results := f.SubmitRequests(f.ctx, first, again)
		f.NoError(results[0].Err, c.name)
		f.Equal(c.isRetry, results[1].Duplicate, c.name)
		f.Equal(results[0].DeliveryID, results[1].DeliveryID, c.name)
		if !c.isRetry {
			f.ErrorIs(results[1].Err, message.ErrConflict, c.name)
		}
	}
}

func retriedDelay(f *fixture) {
	first := f.add(waiting("x"))
	f.wait(20 * time.Millisecond)
	f.Equal(message.Result{Status: first, Duplicate: true}, f.Submit(f.ctx, waiting("x"))[0])
	f.ErrorIs(f.Submit(f.ctx, withDue(due("x"), message.After(72*time.Hour)))[0].Err, message.ErrConflict)
}

func retriedFields(f *fixture) {
	changed := func(change func(*message.Message)) message.Result {
		m := waiting("x")
		m.Tag, m.Keys, m.Flag, m.Properties = "paid", []string{"a"}, 1, map[string]string{"region": "eu"}
		change(&m)
		return f.Submit(f.ctx, m)[0]
	}
	f.NoError(changed(func(*message.Message) {}).Err)
	for i, change := range []func(*message.Message){
		func(m *message.Message) { m.Tag = "" },
		func(m *message.Message) { m.Keys = append(m.Keys, "b") },
		func(m *message.Message) { m.Flag = 2 },
		func(m *message.Message) { m.TTL = time.Hour },
		func(m *message.Message) { m.Properties["region"] = "us" },
		func(m *message.Message) { m.Properties = nil },
	} {
		f.ErrorIs(changed(change).Err, message.ErrConflict, i)
	}
	f.True(changed(func(m *message.Message) {
		m.Room = "another node's"
		for _, name := range []string{"traceparent", "tracestate", redisstore.PropertyStoredMs} {
			m.Properties[name] = "1"
		}
	}).Duplicate)
}

func retryAfterReschedule(f *fixture) {
	for _, first := range []message.Due{message.After(time.Hour), message.At(time.UnixMilli(0))} {
		f.open(redisstore.Options{Shards: 1})
		m := withDue(due("x"), first)
		f.add(m)
		for _, moved := range []message.Due{past(1), past(2)} {
			_, err := f.Reschedule(f.ctx, m.Ref(), moved)
			f.NoError(err)
			f.ErrorIs(f.Submit(f.ctx, withDue(m, moved))[0].Err, message.ErrConflict)
		}
		f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
		f.True(f.Submit(f.ctx, m)[0].Duplicate)
		f.ackAll(f.claim("x"))
		f.True(f.Submit(f.ctx, m)[0].Duplicate)
	}
}

func endedIDIsFree(f *fixture) {
	for _, key := range []string{"", "k"} {
		f.open(redisstore.Options{Shards: 1})
		first := f.add(keyed(waiting("x"), key))
		f.cancel("x", message.CancelOptions{})
		f.Equal(message.Cancelled, f.Submit(f.ctx, keyed(waiting("x"), key))[0].State, "a retry doesn't undo a cancel")

		second := f.add(keyed(due("x"), key))
		f.ackAll(f.claim("x"))
		third := f.add(tagged(keyed(due("x"), key), "again"))
		f.Equal(third, f.get("x"))
		f.ackAll(f.claim("x"))
		f.NotEqual(first.DeliveryID, second.DeliveryID)
		f.NotEqual(second.DeliveryID, third.DeliveryID)
		f.withBriefReceipts()
		f.forgetAll()
	}
}

func reusedIDKeepsOrder(f *fixture) {
	messages := many(300, "k")
	for _, ended := range []message.Message{messages[0], messages[255], messages[299]} {
		f.add(tagged(ended, "earlier"))
	}
	f.drain(f.ackAll)
	f.add(messages...)
	f.Equal(idsIn(messages), f.drain(f.ackAll))
}

func (f *fixture) request(r redisstore.Request) message.Result {
	return f.SubmitRequests(f.ctx, r)[0]
}

func requestReadAgain(f *fixture) {
	asked := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	r := redisstore.Request{Message: waiting("x"), CreatedAt: asked, Source: "key 1"}
	first := f.request(r)
	f.Equal([]time.Time{asked, asked.Add(time.Hour)}, []time.Time{first.CreatedAt, first.DueAt})
	f.Equal(message.Result{Status: first.Status, Duplicate: true}, f.request(r))
	f.open(redisstore.Options{Shards: 1})
	f.Equal(first.DeliveryID, f.request(r).DeliveryID)

	f.ackAll(f.claim("x"))
	later := f.add(due("x"))
	f.ackAll(f.claim("x"))
	replayed := f.request(r)
	f.ErrorIs(replayed.Err, message.ErrConflict, "it must not be sent a second time")
	f.Equal(later.DeliveryID, replayed.DeliveryID)
}

func requestAnew(f *fixture) {
	r := redisstore.Request{Message: due("x"), Source: "key 1"}
	f.NoError(f.request(r).Err)
	f.cancel("x", message.CancelOptions{Remember: time.Hour})
	r.Source, r.Anew = "key 2", true
	f.Equal(message.Scheduled, f.request(r).State)
	f.ackAll(f.claim("x"))
	f.Equal(message.Delivered, f.request(r).State, "its own retry is still one")
}
