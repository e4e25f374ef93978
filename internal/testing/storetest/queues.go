package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// queueChecks are about messages that are ordered by their queue. A Cluster keeps their ids unique
// in another way than a single Redis does, so each check also runs as if on a Cluster.
func queueChecks() (checks []check) {
	for _, c := range []check{
		{"a retry by another queue is a duplicate on the first try's queue", retryByAnotherQueue},
		{"of tries that come at once by several nodes and queues, one is stored", racingTries},
		{"of new messages that reuse an ended id at once, one is stored", racingReuses},
		{"a queue keeps its order in a batch that has retries and reused ids", queueOrder},
		{"an id of the user's own is unique across queues for its whole life", ownIDIsUnique},
		{"a message that reuses an ended id is on the queue that it chose", reusedIDChoosesItsQueue},
		{"an id is free on another topic, and under an order key of its own", queuedIDScope},
		{"an id that very many topics use is still unique in each", crowdedQueuedID},
		{"a retry by another queue needs no quota", queuedRetryAtQuota},
		{"a remembered cancel stops a message on any queue", queuedCancelAhead},
		{"a replacement or a new time keeps the message's queue", changesKeepTheQueue},
		{"of replacements that come at once by several queues, one is left", racingReplacements},
	} {
		checks = append(checks, check{c.name, func(f *fixture) {
			f.open(redisstore.Options{Shards: queueShards})
			c.run(f)
		}})
		checks = append(checks, check{c.name + ", with shards apart", func(f *fixture) {
			f.client.AddHook(shardsApartHook{})
			f.open(redisstore.Options{Shards: queueShards})
			c.run(f)
		}})
	}
	return append(checks,
		check{"a single Redis knows a retry by another queue without a binding that could expire", retryNeedsNoBinding},
		check{"a Cluster's bindings expire, and a retry renews its own", bindingsExpire},
	)
}

func retryByAnotherQueue(f *fixture) {
	first := f.add(sent(waiting("x"), 0))
	f.Equal(queue(0), first.Queue)
	f.Equal("@broker-a:0", first.OrderKey)
	f.Equal(first, f.get("x"))
	var retries []message.Message
	for n := range 40 {
		retries = append(retries, sent(waiting("x"), n))
	}
	for _, result := range f.Submit(f.ctx, retries...) {
		f.Equal(message.Result{Status: first, Duplicate: true}, result)
	}
	f.ErrorIs(f.Submit(f.ctx, sent(withBody(waiting("x"), "other"), 1))[0].Err, message.ErrConflict)

	f.end("x")
	late := f.Submit(f.ctx, sent(waiting("x"), 1))[0]
	f.True(late.Duplicate)
	f.Equal(message.Cancelled, late.State)
	f.Equal(queue(0), late.Queue)
	f.Equal("x", late.SourceID)

	together := f.Submit(f.ctx, sent(waiting("y"), 0), sent(waiting("y"), 1), sent(waiting("y"), 2))
	for _, result := range together {
		f.NoError(result.Err)
		f.Equal(f.get("y"), result.Status)
	}
	f.Equal(1, f.counts().Scheduled)
}

// raceForIDs has several nodes submit the same ids at once, each by its own queue, and checks that each id is stored once.
func (f *fixture) raceForIDs(ids []string, by func(message.Message, int) message.Message, body string) {
	const nodes = 4
	results := make([][]message.Result, nodes)
	f.race(nodes, func(node int, view redisstore.View) {
		for chunk := range slices.Chunk(ids, 5) {
			var batch []message.Message
			for _, id := range chunk {
				batch = append(batch, by(withBody(waiting(id), body), node))
			}
			results[node] = append(results[node], view.Submit(f.ctx, batch...)...)
		}
	})
	for i, id := range ids {
		stored, created := f.get(id), 0
		for node := range nodes {
			f.NoError(results[node][i].Err)
			f.Equal(stored, results[node][i].Status)
			if !results[node][i].Duplicate {
				created++
			}
		}
		f.Equal(1, created, id)
	}
}

func racingTries(f *fixture) {
	f.raceForIDs(idsIn(many(15, "made")), sent, "first")
	f.raceForIDs(idsIn(many(15, "own")), named, "first")
	f.Equal(30, f.counts().Scheduled)
}

func racingReuses(f *fixture) {
	ids := idsIn(many(10, "own"))
	for _, body := range []string{"first", "second", "third"} {
		f.raceForIDs(ids, named, body)
		f.Equal(len(ids), f.counts().Scheduled)
		f.wait(2 * time.Millisecond)
		f.Equal(len(ids), must(f.CancelIDs(f.ctx, ids, message.BulkOptions{Topic: topic}))(f).Cancelled)
		f.wait(2 * time.Millisecond)
	}
}

func queueOrder(f *fixture) {
	f.add(named(waiting("ended-here"), 0), named(waiting("ended-there"), 1), sent(due("retried"), 1))
	f.end("ended-here")
	f.end("ended-there")
	batch := []message.Message{
		named(due("ended-there"), 0), sent(due("e"), 0), sent(due("retried"), 0), named(due("ended-here"), 0),
		sent(due(""), 0), named(due("c"), 0), sent(due("other-queue"), 1), sent(due("b"), 0),
	}
	for _, m := range many(300, "") { // It is more than one run of a script takes.
		batch = append(batch, sent(m, 0))
	}
	var want, got []string
	for _, result := range f.Submit(f.ctx, batch...) {
		f.NoError(result.Err)
		if result.Queue == queue(0) {
			want = append(want, result.ID)
		}
	}
	f.Len(want, len(batch)-2)

	leases := []*redisstore.Lease{f.lease}
	for shard := 1; shard < queueShards; shard++ {
		leases = append(leases, f.acquire(shard, time.Hour))
	}
	for _, d := range f.deliverAll(leases, topic) {
		if d.Queue == queue(0) {
			got = append(got, d.ID)
		}
	}
	f.Equal(want, got)
}

func ownIDIsUnique(f *fixture) {
	firsts := []message.Status{f.add(named(waiting("by-queue"), 0)), f.add(waiting("by-api"))}
	f.dropBindings()
	for _, first := range firsts {
		for n := range 4 {
			f.Equal(message.Result{Status: first, Duplicate: true}, f.Submit(f.ctx, named(waiting(first.ID), n))[0])
			other := f.Submit(f.ctx, named(withBody(waiting(first.ID), "other"), n))[0]
			f.ErrorIs(other.Err, message.ErrConflict)
			f.Equal(first, other.Status)
		}
	}
	f.Equal(2, f.counts().Scheduled)
}

func reusedIDChoosesItsQueue(f *fixture) {
	for id, by := range map[string]func(message.Message, int) message.Message{"own": named, "made": sent} {
		for round, n := range []int{0, 1, 2, 0, 0} {
			body := fmt.Sprint("body ", round)
			if id == "own" {
				body = fmt.Sprint("body ", round%3) // Only the last message with the id can be what is retried.
			}
			stored := f.add(by(withBody(waiting(id), body), n))
			f.Equal(queue(n), stored.Queue, "%s, round %d", id, round)
			f.Equal(message.Result{Status: stored, Duplicate: true}, f.Submit(f.ctx, by(withBody(waiting(id), body), 3))[0])
			f.end(id)
		}
	}
}

func queuedIDScope(f *fixture) {
	elsewhere := named(waiting("x"), 0)
	elsewhere.Topic = "other"
	f.add(keyed(waiting("x"), "@alice"), keyed(named(waiting("x"), 1), "shard-key"))
	f.add(elsewhere, named(waiting("x"), 0))
	f.True(f.Submit(f.ctx, named(waiting("x"), 1))[0].Duplicate)
	f.Equal(queue(1), must(f.Get(f.ctx, message.Ref{ID: "x", Topic: topic, OrderKey: "shard-key"}))(f).Queue)
	f.Equal(4, f.counts().Scheduled)
}

func crowdedQueuedID(f *fixture) {
	const topics = 12
	on := func(t, n int) message.Message {
		m := sent(waiting("x"), n)
		m.Topic = fmt.Sprint("topic-", t)
		return m
	}
	for t := range topics {
		f.add(on(t, 0))
	}
	must(f.Cancel(f.ctx, message.Ref{ID: "x", Topic: "topic-3", AnyKey: true}, message.CancelOptions{}))(f)
	for t := range topics {
		f.True(f.Submit(f.ctx, on(t, 1))[0].Duplicate, t)
	}
	f.Equal(topics-1, f.counts().Scheduled)
}

func queuedRetryAtQuota(f *fixture) {
	f.open(redisstore.Options{Shards: queueShards, Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxWaiting: 2} }})
	f.add(sent(waiting("made"), 0), named(waiting("own"), 0))
	results := f.Submit(f.ctx, sent(waiting("made"), 1), named(waiting("own"), 1), sent(waiting("new"), 1))
	f.True(results[0].Duplicate)
	f.True(results[1].Duplicate)
	f.ErrorIs(results[2].Err, message.ErrQuota)
	f.False(f.replace(named(due("own"), 2)).created)
	_, _, err := f.Replace(f.ctx, named(due("new"), 2))
	f.ErrorIs(err, message.ErrQuota)
}

func queuedCancelAhead(f *fixture) {
	f.cancel("x", message.CancelOptions{Remember: time.Hour})
	for n := range 4 {
		f.Equal(message.Cancelled, f.Submit(f.ctx, named(waiting("x"), n))[0].State)
	}
	f.Zero(f.counts())
	f.True(f.replace(named(waiting("x"), 1)).created)
	f.Equal(message.Scheduled, f.Submit(f.ctx, named(waiting("x"), 2))[0].State)
}

func changesKeepTheQueue(f *fixture) {
	first := f.add(named(waiting("x"), 0))
	f.dropBindings()
	moved := must(f.Reschedule(f.ctx, message.ByID("x"), message.After(time.Minute)))(f)
	f.Equal(first.Queue, moved.Queue)
	f.Equal(first.SourceID, moved.SourceID)

	for name, m := range map[string]message.Message{
		"by another queue":                   named(waiting("x"), 1),
		"by its id alone":                    waiting("x"),
		"by its key alone":                   keyed(waiting("x"), first.OrderKey),
		"by its key, but with another queue": keyed(named(waiting("x"), 2), first.OrderKey),
	} {
		got := f.replace(withBody(m, name))
		f.Equal(replacement{f.get("x"), false}, got, name)
		f.Equal(name, string(got.Body))
		f.Equal(queue(0), got.Queue, name)
		f.Equal(m.SourceID, got.SourceID, name)
	}

	f.Equal(f.get("x"), must(f.Get(f.ctx, message.Ref{ID: "x", Topic: topic}))(f))
	f.Equal(f.get("x"), must(f.Get(f.ctx, message.Ref{ID: "x"}))(f))

	f.end("x")
	again := f.replace(named(waiting("x"), 3))
	f.True(again.created)
	f.Equal(queue(3), again.Queue)

	f.add(waiting("by-api"), keyed(named(waiting("keyed"), 1), "shard-key"))
	f.False(f.replace(named(waiting("by-api"), 1)).created)
	f.Equal(queue(1), f.replace(keyed(waiting("keyed"), "shard-key")).Queue)
	f.Equal(3, f.counts().Scheduled)
}

func racingReplacements(f *fixture) {
	ids, errs := idsIn(many(10, "own")), make([]error, 4)
	f.race(len(errs), func(node int, view redisstore.View) {
		for _, id := range ids {
			_, _, err := view.Replace(f.ctx, named(waiting(id), node))
			errs[node] = errors.Join(errs[node], err)
		}
	})
	f.NoError(errors.Join(errs...))
	f.Equal(len(ids), f.counts().Scheduled)
}

func retryNeedsNoBinding(f *fixture) {
	f.open(redisstore.Options{Shards: queueShards})
	f.add(sent(waiting("x"), 0))
	if _, isCluster := f.client.(*redis.ClusterClient); !isCluster {
		f.Empty(f.keys("bound:*"))
	}
	f.True(f.Submit(f.ctx, sent(waiting("x"), 1))[0].Duplicate)
}

func bindingsExpire(f *fixture) {
	f.client.AddHook(shardsApartHook{})
	f.open(redisstore.Options{Shards: queueShards})
	f.add(sent(waiting("x"), 0))
	binding := f.key("bound:*")
	f.InDelta(redisstore.BindingLifetime, f.client.PTTL(f.ctx, binding).Val(), float64(30*time.Second))
	f.NoError(f.client.Expire(f.ctx, binding, 30*time.Second).Err())
	f.True(f.Submit(f.ctx, sent(waiting("x"), 1))[0].Duplicate)
	f.Greater(f.client.PTTL(f.ctx, binding).Val(), 30*time.Second)
}
