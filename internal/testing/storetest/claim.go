package storetest

import (
	"bytes"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func claimChecks() []check {
	return []check{
		{"nothing is claimed before its millisecond", neverEarly},
		{"a claim is bounded in bytes", claimBytes},
		{"a retry waits, and keeps its due time and delivery id", retryWaits},
		{"retries and fresh messages share a batch", retriesShare},
		{"an untried message is claimed apart from the retries that are due before it", untriedApart},
		{"a strict claim takes nothing that exceeds its bytes", strictBytes},
		{"a lease has one owner until it runs out", leaseIsExclusive},
		{"an old owner can change nothing", oldOwnerIsFenced},
		{"a takeover repeats only what was not settled", takeoverRepeatsUnsettled},
		{"a large backlog on one shard is claimed, recovered, redriven and purged", largeBacklog},
	}
}

func neverEarly(f *fixture) {
	start := f.Now().Truncate(time.Millisecond).Add(30 * time.Millisecond)
	for i := range 30 {
		f.add(message.Message{Topic: topic, Due: message.At(start.Add(time.Duration(i) * time.Millisecond))})
	}
	for claimed := 0; claimed < 30; {
		batch, next := f.claimUpTo(redisstore.MaxClaimMessages)
		now := f.redisTime()
		for _, d := range batch.Messages {
			f.False(now.Before(d.DueAt), "claimed at %s, due at %s", now, d.DueAt)
		}
		if claimed += len(batch.Messages); claimed < 30 {
			// The last moment at which it is too soon, and then the first at which it isn't.
			f.waitUntil(next.Untried.Add(-time.Microsecond))
			if !now.Before(next.Untried.Add(-time.Microsecond)) {
				f.waitUntil(next.Untried)
			}
		}
	}
}

func claimBytes(f *fixture) {
	for i, size := range []int{2 << 20, 400 << 10, 400 << 10, 400 << 10} {
		m := due(fmt.Sprint(i))
		m.Body = bytes.Repeat([]byte{'x'}, size)
		f.add(m)
	}
	f.claim("0")
	f.claim("1", "2")
	f.claim("3")
}

func retryWaits(f *fixture) {
	accepted := f.add(due("x"), due("y"))
	batch := f.claim("x", "y")
	f.settle(batch, retry(time.Hour), 0)
	failure := retry(20 * time.Millisecond)
	failure.Fault = true
	f.settle(batch, failure, 1)

	status := f.get("y")
	f.Equal(message.Scheduled, status.State)
	f.Equal("it failed", status.LastError)
	f.Equal(accepted.DueAt, status.DueAt)
	f.Equal(message.Counts{Scheduled: 2, Due: 2}, f.counts())

	f.waitUntil(status.NextAttemptAt)
	batch = f.claim("y")
	f.Equal(accepted.DeliveryID, batch.Messages[0].DeliveryID)
	f.Equal(2, batch.Messages[0].Attempt)
	faults, lastAttempt := batch.Faults(0)
	f.Equal(1, faults)
	f.Equal(status.NextAttemptAt.Add(-failure.Delay), lastAttempt)
}

func retriesShare(f *fixture) {
	f.add(many(10, "")...)
	batch, _ := f.claimUpTo(10)
	f.settle(batch, retry(0))
	f.add(due("a"), due("b"), due("c"), due("d"))

	batch, _ = f.claimUpTo(4)
	f.Equal([]string{"000010", "000009", "a", "b"}, idsOf(batch))
	batch, _, err := f.lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 4, MaxBytes: 1 << 20, Mix: &redisstore.Mix{Untried: 4}})
	f.NoError(err)
	f.Equal([]string{"c", "d"}, idsOf(batch))
}

func untriedApart(f *fixture) {
	f.add(many(5, "")...)
	batch, _ := f.claimUpTo(5)
	f.settle(batch, retry(0))
	head, follower := keyed(due("head"), "k"), keyed(due("follower"), "k")
	claim := func(mix redisstore.Mix, ids ...string) (*redisstore.Batch, redisstore.Next) {
		batch, next, err := f.lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 10, MaxBytes: 1 << 20, Mix: &mix})
		f.NoError(err)
		f.Equal(ids, idsOf(batch))
		return batch, next
	}
	f.add(head)
	batch, _ = claim(redisstore.Mix{Untried: 10}, "head")
	followerDue := f.add(follower).DueAt
	claim(redisstore.Mix{Untried: 10})
	f.ackAll(batch)

	_, next := claim(redisstore.Mix{Retries: 2}, "000005", "000004")
	f.Equal(followerDue, next.Untried)
	f.NotZero(next.Retry)
	_, next = claim(redisstore.Mix{Untried: 10}, "follower")
	f.Zero(next.Untried)
}

func strictBytes(f *fixture) {
	m := due("large")
	m.Body = bytes.Repeat([]byte{'x'}, 400<<10)
	f.add(m)
	request := redisstore.ClaimRequest{Topic: topic, MaxMessages: 1, MaxBytes: 256 << 10, StrictBytes: true}
	batch, _, err := f.lease.Claim(f.ctx, request)
	f.NoError(err)
	f.Empty(batch.Messages)

	request.MaxBytes = 512 << 10
	batch, _, err = f.lease.Claim(f.ctx, request)
	f.NoError(err)
	f.Equal([]string{"large"}, idsOf(batch))
}

func leaseIsExclusive(f *fixture) {
	rival, err := f.NewNode().Acquire(f.ctx, 0, time.Hour)
	f.NoError(err)
	f.Nil(rival)

	f.NoError(f.lease.Release(f.ctx))
	brief := f.acquire(0, 20*time.Millisecond)
	f.waitUntil(f.add(due("x")).CreatedAt.Add(20 * time.Millisecond))
	_, _, err = brief.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 1})
	f.ErrorIs(err, redisstore.ErrLeaseLost)
	f.lease = f.acquire(0, time.Hour)
	f.NoError(brief.Release(f.ctx))
	f.claim("x")
}

func oldOwnerIsFenced(f *fixture) {
	f.add(due("x"))
	old, batch := f.lease, f.claim("x")
	f.NoError(old.Release(f.ctx))
	f.lease = f.acquire(0, time.Hour)

	_, err := batch.Settle(f.ctx, bury())
	f.ErrorIs(err, redisstore.ErrLeaseLost)
	_, err = old.Renew(f.ctx, 0)
	f.ErrorIs(err, redisstore.ErrLeaseLost)
	_, _, err = old.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 1})
	f.ErrorIs(err, redisstore.ErrLeaseLost)
	f.Equal(message.Delivering, f.get("x").State)

	shardStatus, err := f.lease.Renew(f.ctx, 0)
	f.NoError(err)
	f.True(shardStatus.NeedsRecover)
}

func takeoverRepeatsUnsettled(f *fixture) {
	f.add(due("settled"), due("replaced"), keyed(due("first"), "k"), keyed(due("second"), "k"))
	batch := f.claim("settled", "replaced", "first", "second")
	f.settle(batch, ack(), 0)
	f.add(keyed(due("third"), "k"))
	replacement, _, err := f.Replace(f.ctx, waiting("replaced"))
	f.NoError(err)

	f.Equal(2, f.takeOver())
	f.True(f.get("first").MaybeSent)
	f.Equal(replacement, f.get("replaced"))
	f.Equal([]string{"first", "second", "third"}, f.drain(f.ackAll))
}

func largeBacklog(f *fixture) {
	messages := many(f.backlog, "")
	buryAll := func(batch *redisstore.Batch) { f.settle(batch, bury()) }
	f.add(messages...)
	f.Equal(idsIn(messages), f.drain(func(*redisstore.Batch) {}))
	f.Equal(f.backlog, f.takeOver())
	f.Len(f.drain(buryAll), f.backlog)
	f.Equal(message.Counts{Dead: f.backlog}, f.counts())

	count, err := f.Redrive(f.ctx, topic)
	f.NoError(err)
	f.Equal(f.backlog, count)
	f.waitUntil(f.get(messages[f.backlog-1].ID).DueAt)
	f.Equal(idsIn(messages), f.drain(buryAll))

	count, err = f.Purge(f.ctx, topic)
	f.NoError(err)
	f.Equal(f.backlog, count)
	f.Empty(f.leftovers())
}
