package storetest

import (
	"bytes"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func corruptionChecks() []check {
	return []check{
		{"a corrupt record is a dead letter, and its neighbours go on", corruptRecords},
		{"a record that is altered but still decodes is not sent", alteredRecords},
		{"a corrupt record that was in flight may have been sent", corruptInFlight},
		{"a dead letter that is corrupt can still be seen and removed", corruptDeadLetters},
		{"a corrupt receipt frees its id in time", corruptReceipt},
		{"junk among the claims doesn't stop the shard", corruptClaim},
		{"a newer record is not taken for corruption", newerRecord},
	}
}

// alter rewrites a stored record behind the store's back.
func (f *fixture) alter(id string, change func(stored string) string) {
	stored, err := f.client.HGet(f.ctx, f.key("records"), id).Result()
	f.NoError(err)
	f.NotEqual(stored, change(stored))
	f.NoError(f.client.HSet(f.ctx, f.key("records"), id, change(stored)).Err())
}

func junk(string) string { return "not a record" }

func alteredRecords(f *fixture) {
	parts := []string{"BODY", "TAG", "KEY", "NAME", "VALUE", "ROOM"}
	for _, id := range append(parts, "cut short", "untouched") {
		f.add(message.Message{
			ID: id, Topic: topic, Due: past(0), Body: []byte("BODY"), Tag: "TAG", Keys: []string{"KEY"},
			Properties: map[string]string{"NAME": "VALUE", "a": "b", "c": "d"}, Room: "ROOM",
		})
	}
	for _, part := range parts {
		f.alter(part, func(stored string) string { return strings.Replace(stored, part, strings.ToLower(part), 1) })
	}
	f.alter("cut short", func(stored string) string { return stored[:len(stored)-len("..ROOM")] })

	f.ackAll(f.claim("untouched"))
	f.Equal(message.Counts{Dead: len(parts) + 1}, f.counts())
	f.Equal(message.ReasonCorrupt, f.get("BODY").Reason)
	f.Equal("body", string(f.get("BODY").Body), "what is left of it can be seen")
}

func corruptInFlight(f *fixture) {
	f.add(due("x"))
	f.claim("x")
	f.alter("x", junk)
	f.takeOver()
	f.Equal(message.ReasonCorrupt, f.get("x").Reason)
	f.True(f.get("x").MaybeSent)
}

func corruptDeadLetters(f *fixture) {
	ids := []string{"junk", "deleted", "intact", "reused"}
	for _, id := range ids {
		f.add(due(id))
	}
	f.settle(f.claim(ids...), bury())
	f.alter("junk", junk)
	f.NoError(f.client.HDel(f.ctx, f.key("records"), "deleted", "reused").Err())
	reused := f.add(waiting("reused"))

	page, err := f.List(f.ctx, message.Query{State: message.Dead})
	f.NoError(err)
	var reasons []message.Reason
	for _, letter := range page.Messages {
		reasons = append(reasons, letter.Reason)
	}
	f.Equal([]message.Reason{message.ReasonCorrupt, message.ReasonCorrupt, message.ReasonRefused}, reasons)

	f.alter("intact", junk)
	purged, err := f.Purge(f.ctx, topic)
	f.NoError(err)
	f.Equal(3, purged)
	f.Equal(message.Counts{Scheduled: 1}, f.counts())
	f.Equal(reused, f.get("reused"))
}

func corruptClaim(f *fixture) {
	f.add(due("x"))
	f.claim("x")
	intact := f.client.HVals(f.ctx, f.key("claims")).Val()[0]
	for _, damaged := range []string{"", "junk that is longer", intact[:9], intact[:len(intact)-1]} {
		f.NoError(f.client.HSet(f.ctx, f.key("claims"), "other", damaged).Err())
		_, err := f.lease.Recover(f.ctx)
		f.ErrorContains(err, "dropped a damaged entry")
	}
	f.Equal(1, f.takeOver())
}

func corruptReceipt(f *fixture) {
	f.open(redisstore.Options{Shards: 1, Receipts: time.Second})
	f.add(due("x"))
	f.ackAll(f.claim("x"))
	f.alter("x", junk)
	f.ErrorIs(f.Submit(f.ctx, due("x"))[0].Err, redisstore.ErrCorrupt)
	f.wait(time.Second)
	f.tidy()
	f.Empty(f.leftovers())
}

func corruptRecords(f *fixture) {
	large := due("no body")
	large.Body = bytes.Repeat([]byte{'x'}, 10_000)
	f.add(due("before"), due("junk"), due("deleted"), large, due("after"))
	f.alter("junk", junk)
	f.NoError(f.client.HDel(f.ctx, f.key("records"), "deleted").Err())
	f.NoError(f.client.HDel(f.ctx, f.key("bodies"), "no body").Err())

	f.ackAll(f.claim("before", "after"))
	f.Equal(message.Counts{Dead: 3}, f.counts())

	// Sent again, it would arrive without its body.
	revived, err := f.Reschedule(f.ctx, message.ByID("junk"), past(0))
	f.NoError(err)
	f.Equal(message.Scheduled, revived.State)
	f.claim()

	for _, id := range []string{"junk", "deleted", "no body"} {
		f.Equal(message.ReasonCorrupt, f.get(id).Reason)
		f.cancel(id, message.CancelOptions{})
	}
	f.Zero(f.counts())
}

func newerRecord(f *fixture) {
	f.add(due("x"))
	stored, err := f.client.HGet(f.ctx, f.key("records"), "x").Bytes()
	f.NoError(err)
	stored[1]++
	f.NoError(f.client.HSet(f.ctx, f.key("records"), "x", stored).Err())

	_, _, err = f.lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 1})
	f.ErrorIs(err, redisstore.ErrNewerFormat)
	_, _, err = f.Replace(f.ctx, due("x"))
	f.ErrorIs(err, redisstore.ErrNewerFormat)
	after, err := f.client.HGet(f.ctx, f.key("records"), "x").Bytes()
	f.NoError(err)
	f.Equal(stored, after)
}
