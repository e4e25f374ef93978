package storetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/message"
)

func exportChecks() []check {
	return []check{
		{"a key's order survives a change of the number of shards", orderSurvivesImport},
		{"imported retries of different shards keep key queues of their own", importedRetries},
		{"an imported retry doesn't overtake its key", importedRetryKeepsItsPlace},
		{"an import waits behind a key that is being sent", importBehindAClaim},
		{"a retry that isn't due by the new clock is not sent early", importedRetryIsNeverEarly},
		{"an import goes on where it stopped, and brings nothing back", importTwice},
		{"an import stops if Redis loses its writes, and the next one makes them good", importLosesWrites},
		{"an import changes no live message, and obeys a cancel", importIntoUsedIDs},
		{"an id's newest receipt is still the newest after an import", importedReceipts},
		{"a second import leaves alone what an operator has changed", importedControls},
		{"an export reports what is corrupt, and holds the rest", exportCorruption},
		{"an export follows a large message that is replaced as it is read", exportReplacedBody},
		{"an export neither makes a namespace nor outlives one", exportWithoutNamespace},
	}
}

func (f *fixture) exportAll() (entries []export.Entry) {
	f.NoError(f.Export(f.ctx, func(entry export.Entry) error {
		entries = append(entries, entry)
		return nil
	}))
	return entries
}

// restore imports entries from the start of an export, and counts the outcomes.
func (f *fixture) restore(exportID string, entries []export.Entry) map[export.Outcome]int {
	outcomes, err := f.Importer(exportID).Import(f.ctx, entries...)
	f.NoError(err)
	counts := map[export.Outcome]int{}
	for _, outcome := range outcomes {
		counts[outcome]++
	}
	return counts
}

// moveTo goes on in a new namespace that has imported all the entries.
func (f *fixture) moveTo(options redisstore.Options, entries []export.Entry) {
	f.open(options)
	f.Equal(map[export.Outcome]int{export.Imported: len(entries)}, f.restore("move", entries))
}

// leases returns one for each shard, once it has taken back an earlier owner's claims.
func (f *fixture) leases() []*redisstore.Lease {
	f.NoError(f.lease.Release(f.ctx))
	leases := make([]*redisstore.Lease, f.Shards())
	for shard := range leases {
		leases[shard] = f.acquire(shard, time.Hour)
		_, err := leases[shard].Recover(f.ctx)
		f.NoError(err)
	}
	f.lease = leases[0]
	return leases
}

// deliverAll acks all that is due of a topic, and returns it in the order that it came.
func (f *fixture) deliverAll(leases []*redisstore.Lease, topic string) (sent []message.Delivery) {
	for _, lease := range leases {
		for more := true; more; {
			batch, next, err := lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 100, MaxBytes: 1 << 20})
			f.NoError(err)
			if more = isDue(next, f.Now()); len(batch.Messages) > 0 {
				f.ackAll(batch)
				sent, more = append(sent, batch.Messages...), true
			}
		}
	}
	return sent
}

func idsByKey(sent []message.Delivery) map[string][]string {
	ids := map[string][]string{}
	for _, d := range sent {
		ids[d.OrderKey] = append(ids[d.OrderKey], d.ID)
	}
	return ids
}

func orderSurvivesImport(f *fixture) {
	f.open(redisstore.Options{Shards: 7})
	want := map[string][]string{}
	for i := range 10 {
		key := fmt.Sprint("key-", i)
		messages, earlier := many(f.backlog/100, key), keyed(due("submitted last, due first"), key)
		earlier.Due = past(-1)
		f.add(append(messages, earlier)...)
		want[key] = slices.Concat([]string{earlier.ID}, idsIn(messages), []string{"after the import"})
	}
	for _, shards := range []int{2, 5, 1} {
		f.moveTo(redisstore.Options{Shards: shards}, f.exportAll())
	}
	for key := range want {
		f.add(keyed(due("after the import"), key))
	}
	f.Equal(want, idsByKey(f.deliverAll(f.leases(), topic)))
}

func importedRetries(f *fixture) {
	f.open(redisstore.Options{Shards: 4})
	f.add(many(40, "")...)
	var ready []string
	for shard, lease := range f.leases() {
		f.lease = lease
		batch, _ := f.claimUpTo(redisstore.MaxClaimMessages)
		f.settle(batch, retry(time.Duration(shard%2)*time.Hour))
		if shard%2 == 0 {
			ready = append(ready, idsOf(batch)...)
		}
	}
	f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
	f.ElementsMatch(ready, f.drain(f.ackAll))
	f.Equal(40-len(ready), f.counts().Scheduled)
}

// importedRetryKeepsItsPlace has what an export sees if it reads one message before their batch fails, and one after.
func importedRetryKeepsItsPlace(f *fixture) {
	f.add(keyed(due("first"), "k"), keyed(due("second"), "k"))
	before := f.exportAll()
	f.settle(f.claim("first", "second"), retry(0))
	f.moveTo(redisstore.Options{Shards: 1}, []export.Entry{before[0], f.exportAll()[1]})
	f.Equal([]string{"first", "second"}, f.drain(f.ackAll))
}

func importBehindAClaim(f *fixture) {
	f.add(keyed(due("first"), "k"), keyed(due("second"), "k"))
	entries := f.exportAll()
	f.moveTo(redisstore.Options{Shards: 1}, entries[:1])
	first := f.claim("first")
	f.restore("move", entries)
	f.claim()
	f.ackAll(first)
	f.claim("second")
}

func importedRetryIsNeverEarly(f *fixture) {
	f.add(keyed(due("first"), "k"), keyed(waiting("later"), "k"))
	entries := f.exportAll()
	later, _ := entries[1].(*export.Message)
	later.NextAttemptAt = later.DueAt
	f.moveTo(redisstore.Options{Shards: 1}, entries)
	f.Equal([]string{"first"}, f.drain(f.ackAll))
}

func importTwice(f *fixture) {
	const count, part = 90, 50
	topics := []string{"a", "b", "c"}
	f.open(redisstore.Options{Shards: 3})
	messages := many(count, "")
	for i := range messages {
		messages[i].Topic = topics[i%len(topics)]
	}
	f.add(messages...)
	entries := f.exportAll()

	f.moveTo(redisstore.Options{Shards: 2, Receipts: time.Second}, entries[:part])
	leases := f.leases()
	var sent []message.Delivery
	deliverAndForget := func() {
		for _, topic := range topics {
			sent = append(sent, f.deliverAll(leases, topic)...)
		}
		f.wait(time.Second)
		for shard := range f.Shards() {
			f.NoError(f.Tidy(f.ctx, shard))
		}
		f.Empty(f.exportAll())
	}
	deliverAndForget()
	f.Equal(map[export.Outcome]int{export.AlreadyThere: part, export.Imported: count - part}, f.restore("move", entries))
	deliverAndForget()
	f.Equal(map[export.Outcome]int{export.AlreadyThere: count}, f.restore("move", entries))
	f.Zero(f.counts())
	f.ElementsMatch(idsIn(messages), idsByKey(sent)[""])

	f.Equal(map[export.Outcome]int{export.Imported: count}, f.restore("another", entries))
}

func importLosesWrites(f *fixture) {
	f.add(due("lost"), due("next"))
	entries := f.exportAll()
	f.open(redisstore.Options{Shards: 1})
	importer := f.Importer("one")
	_, err := importer.Import(f.ctx, entries[0])
	f.NoError(err)
	f.NoError(f.client.Del(f.ctx, f.key("meta"), f.key("records"), f.key("due:"+topic)).Err())

	_, err = importer.Import(f.ctx, entries[1])
	f.ErrorIs(err, redisstore.ErrUnavailable)
	f.Equal(map[export.Outcome]int{export.Imported: 2}, f.restore("one", entries))
}

func importIntoUsedIDs(f *fixture) {
	f.add(due("receipt"), due("newer"))
	f.ackAll(f.claim("receipt", "newer"))
	older := f.exportAll()
	f.wait(2 * time.Millisecond)
	newer, _, err := f.Replace(f.ctx, waiting("newer"))
	f.NoError(err)
	f.add(waiting("live"), waiting("ended"), waiting("cancelled ahead"), waiting("free"))
	entries := f.exportAll()

	f.moveTo(redisstore.Options{Shards: 1}, older[1:])
	f.wait(2 * time.Millisecond)
	f.add(waiting("live"), waiting("receipt"), waiting("ended"))
	f.cancel("ended", message.CancelOptions{})
	f.cancel("cancelled ahead", message.CancelOptions{Remember: time.Hour})
	kept := map[string]message.Status{}
	for _, id := range []string{"live", "receipt", "ended", "cancelled ahead"} {
		kept[id] = f.get(id)
	}

	f.Equal(map[export.Outcome]int{export.Imported: 2, export.LeftOut: 4}, f.restore("one", entries))
	f.Equal(map[export.Outcome]int{export.AlreadyThere: 2, export.LeftOut: 4}, f.restore("two", entries))
	for id, status := range kept {
		f.Equal(status, f.get(id))
	}
	f.Equal(newer, f.get("newer"), "it takes the place of an earlier message's receipt")
	f.Equal(message.Counts{Scheduled: 4}, f.counts())
}

func importedReceipts(f *fixture) {
	f.add(keyed(waiting("x"), "ends last"), keyed(waiting("x"), "ends first"))
	for _, key := range []string{"ends first", "ends last"} {
		f.wait(5 * time.Millisecond)
		_, err := f.Cancel(f.ctx, message.Ref{ID: "x", OrderKey: key}, message.CancelOptions{})
		f.NoError(err)
	}
	entries := f.exportAll()
	f.moveTo(redisstore.Options{Shards: 1}, entries)
	f.Equal("ends last", f.get("x").OrderKey)

	f.moveTo(redisstore.Options{Shards: 1, Receipts: time.Second}, entries)
	f.wait(time.Second)
	f.tidy()
	f.Empty(f.leftovers())
}

func importedControls(f *fixture) {
	f.controlled(f.Pause(f.ctx, "paused"))
	f.controlled(f.Limit(f.ctx, "limited", 2.5))
	f.controlled(f.Limit(f.ctx, "both", 1))
	f.NoError(f.SaveLayout(f.ctx, "main/orders", []byte("exported")))
	f.add(due("x"))
	entries := f.exportAll()
	f.IsType(&export.Message{}, entries[len(entries)-1], "a pause must be in force before its messages come")

	f.open(redisstore.Options{Shards: 2})
	f.controlled(f.Limit(f.ctx, "both", 9))
	f.NoError(f.SaveLayout(f.ctx, "main/orders", []byte("in use")))
	f.Equal(map[export.Outcome]int{export.Imported: 3, export.LeftOut: 2}, f.restore("one", entries))
	f.Equal(map[string]message.Control{"paused": {Paused: true}, "limited": {PerSecond: 2.5}, "both": {PerSecond: 9}}, f.controls())
	layout, err := f.LoadLayout(f.ctx, "main/orders")
	f.NoError(err)
	f.Equal("in use", string(layout))

	f.controlled(f.Resume(f.ctx, "paused"))
	f.controlled(f.Limit(f.ctx, "limited", 0))
	f.Equal(map[export.Outcome]int{export.AlreadyThere: len(entries)}, f.restore("one", entries))
	f.Equal(map[string]message.Control{"both": {PerSecond: 9}}, f.controls())
}

func withLargeBody(id string, fill byte) message.Message {
	m := waiting(id)
	m.Body = bytes.Repeat([]byte{fill}, 10_000)
	return m
}

func exportCorruption(f *fixture) {
	f.add(due("buried"))
	f.alter("buried", junk)
	f.claim()
	f.add(waiting("junk"), waiting("altered"), withLargeBody("no body", 'x'), withLargeBody("intact", 'y'))
	f.alter("junk", junk)
	f.alter("altered", func(stored string) string { return strings.Replace(stored, "body of", "BODY OF", 1) })
	f.NoError(f.client.HDel(f.ctx, f.key("bodies"), "no body").Err())
	buried, intact, entries := f.get("buried"), f.get("intact"), f.exportAll()

	var damaged []string
	for _, entry := range entries {
		if d, ok := entry.(*export.Corrupt); ok {
			damaged = append(damaged, d.ID)
			f.Equal(f.client.HGet(f.ctx, f.key("records"), d.ID).Val(), string(d.Record))
		}
	}
	f.ElementsMatch([]string{"junk", "altered", "no body"}, damaged)

	f.alter("intact", func(stored string) string { return stored[:1] + "\x03" + stored[2:] })
	f.ErrorIs(f.Export(f.ctx, func(export.Entry) error { return nil }), redisstore.ErrNewerFormat)

	f.open(redisstore.Options{Shards: 1})
	f.Equal(map[export.Outcome]int{export.Imported: 2, export.LeftOut: 3}, f.restore("one", entries))
	f.Equal([]message.Status{buried, intact}, []message.Status{f.get("buried"), f.get("intact")})
}

func exportReplacedBody(f *fixture) {
	f.add(withLargeBody("x", 'a'))
	var replaced message.Status
	addHook(f.client, &beforeBodies{act: func() { replaced, _, _ = f.Replace(f.ctx, withLargeBody("x", 'b')) }})
	f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
	f.Equal(byte('b'), replaced.Body[0])
	f.Equal(replaced, f.get("x"))
}

// beforeBodies acts once, just before large bodies are read.
type beforeBodies struct {
	once sync.Once
	act  func()
}

func (*beforeBodies) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*beforeBodies) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h *beforeBodies) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return cmd.Name() == "hmget" }) {
			h.once.Do(h.act)
		}
		return next(ctx, cmds)
	}
}

func exportWithoutNamespace(f *fixture) {
	for range 2 {
		_, err := redisstore.OpenExisting(f.ctx, f.client, redisstore.Options{Namespace: f.namespace + "-mistyped"})
		f.ErrorIs(err, redisstore.ErrNoNamespace)
	}
	f.add(due("x"))
	err := f.Export(f.ctx, func(export.Entry) error { return f.client.Del(f.ctx, f.namespace+":format").Err() })
	f.ErrorIs(err, redisstore.ErrNoNamespace)

	// A running node makes the namespace again.
	f.open(redisstore.Options{Shards: 1})
	f.add(due("x"))
	err = f.Export(f.ctx, func(export.Entry) error {
		f.NoError(f.client.Del(f.ctx, f.keys("meta")...).Err())
		f.acquire(0, time.Hour)
		return nil
	})
	f.ErrorContains(err, "was emptied")
}
