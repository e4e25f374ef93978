package storetest

import (
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func idChecks() []check {
	return []check{
		{"an id on two topics is two messages", idOnTwoTopics},
		{"an id stays taken on its topic when another topic lets it go", idOutlivesItsNamesake},
		{"an id alone is ambiguous across topics, with order keys or without", ambiguousAcrossTopics},
		{"no number of other topics and keys hides a message or its receipt", overflowHidesNothing},
		{"an id under many order keys names the last live one, then the newest receipt", idUnderManyKeys},
		{"lookups that are gathered each get their own answer", gatheredLookups},
		{"a cursor doesn't show that another topic has the id", cursorHidesNamesakes},
		{"a cancel by ids keeps to its topic", cancelIDsOnTopic},
		{"a remembered cancel holds only on its topics, through an import too", rememberedOnTopics},
		{"a remembered cancel on a pattern leaves nothing", rememberedPatternIsSwept},
	}
}

func onTopic(topic, id string) message.Ref {
	return message.Ref{ID: id, Topic: topic, AnyKey: true}
}

func (f *fixture) getIn(view redisstore.View, target message.Ref) message.Status {
	status, err := view.Get(f.ctx, target)
	f.NoError(err, "%+v", target)
	return status
}

func (f *fixture) cancelRef(target message.Ref) {
	_, err := f.Cancel(f.ctx, target, message.CancelOptions{})
	f.NoError(err, "%+v", target)
}

// forgetAll shows that a store with receipts of a second keeps nothing of what has ended.
func (f *fixture) forgetAll() {
	f.wait(time.Second)
	for shard := range f.Shards() {
		f.NoError(f.Tidy(f.ctx, shard))
	}
	f.Empty(f.leftovers())
}

// withBriefReceipts goes on in the same namespace, with receipts of a second.
func (f *fixture) withBriefReceipts() {
	var err error
	f.View, err = whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace, Receipts: time.Second})
	f.NoError(err)
}

func idOnTwoTopics(f *fixture) {
	for _, key := range []string{"", "k"} {
		f.open(redisstore.Options{Shards: 1})
		remind, closing := on("remind", keyed(withLargeBody("4711", 'r'), key)), keyed(withLargeBody("4711", 'c'), key)
		remind.Due, closing.Due, closing.TTL = past(0), past(0), message.MaxDelay
		f.add(remind)
		f.add(closing, keyed(due("next"), key))
		f.True(f.Submit(f.ctx, closing)[0].Duplicate)
		f.Equal([]string{"4711", "next"}, f.listIDs(message.Query{Topic: topic, OrderKey: &key}))

		batch, _ := f.claimUpTo(1)
		f.Equal(closing, batch.Messages[0].Message)
		f.Equal(message.Delivering, f.getIn(f.View, closing.Ref()).State)
		if key != "" {
			f.claim() // The next one waits behind it.
		}
		f.settle(batch, bury())
		_, err := f.Reschedule(f.ctx, onTopic(topic, "4711"), past(0))
		f.NoError(err)
		_, created, err := f.Replace(f.ctx, closing)
		f.NoError(err)
		f.False(created)

		f.moveTo(redisstore.Options{Shards: 2}, f.exportAll())
		leases := f.leases()
		f.Equal(remind, f.deliverAll(leases, "remind")[0].Message)
		f.ElementsMatch([]string{"4711", "next"}, idsByKey(f.deliverAll(leases, topic))[key])
		f.withBriefReceipts()
		f.forgetAll()
	}
}

func idOutlivesItsNamesake(f *fixture) {
	f.add(due("x"))
	second := f.add(on("other", waiting("x")))
	f.settle(f.claim("x"), bury())
	_, err := f.Purge(f.ctx, topic)
	f.NoError(err)

	f.Equal(second, f.get("x"))
	f.Equal(message.Result{Status: second, Duplicate: true}, f.Submit(f.ctx, on("other", waiting("x")))[0])
	_, created, err := f.Replace(f.ctx, on("other", due("x")))
	f.NoError(err)
	f.False(created)
	f.Equal(message.Counts{Scheduled: 1, Due: 1}, f.counts())
}

func ambiguousAcrossTopics(f *fixture) {
	f.open(redisstore.Options{})
	for i, keys := range [][2]string{{"", ""}, {"", "k"}, {"k", "k"}, {"k", "l"}} {
		id := fmt.Sprint("id", i)
		a, b := f.add(on("a", keyed(waiting(id), keys[0]))), f.add(on("b", keyed(waiting(id), keys[1])))
		_, err := f.Cancel(f.ctx, message.ByID(id), message.CancelOptions{})
		f.ErrorIs(err, message.ErrAmbiguous)
		f.ErrorContains(err, "give the topic")
		_, err = f.Get(f.ctx, message.Ref{ID: id, OrderKey: keys[0]})
		f.Equal(keys[0] == keys[1], err != nil, "an order key tells them apart if it differs")

		f.Equal(a, f.getIn(f.View, onTopic("a", id)))
		f.Equal(b, f.getIn(f.Within(topicset.Of("b*")), message.ByID(id)))
		_, err = f.Get(f.ctx, onTopic("c", id))
		f.ErrorIs(err, message.ErrNotFound)
		f.cancelRef(a.Ref())
		f.Equal(b, f.get(id))
	}
}

func overflowHidesNothing(f *fixture) {
	// More topics than one page has, all of which sort before ours.
	var others []message.Message
	for i := range f.backlog / 10 {
		others = append(others, on(fmt.Sprint("a", i%150), keyed(waiting("x"), fmt.Sprint(i/150))), on("many-keys", keyed(waiting("x"), fmt.Sprint(i))))
	}
	for i := range 150 {
		others = append(others, on(fmt.Sprint("b", i), waiting("x")))
	}
	f.add(others...)
	ours := f.Within(topicset.Of(topic))
	_, err := ours.Get(f.ctx, message.ByID("x"))
	f.ErrorIs(err, message.ErrNotFound)
	_, err = f.Get(f.ctx, message.ByID("x"))
	f.ErrorIs(err, message.ErrAmbiguous)

	for i, key := range []string{"", "0"} {
		own := f.add(keyed(waiting("x"), key))
		targets := []message.Ref{message.ByID("x"), onTopic(topic, "x"), {ID: "x", OrderKey: key}, own.Ref()}
		for _, target := range targets {
			f.Equal(own, f.getIn(ours, target))
		}
		f.wait(5 * time.Millisecond)
		receipt, err := ours.Cancel(f.ctx, message.ByID("x"), message.CancelOptions{})
		f.NoError(err)
		f.wait(5 * time.Millisecond)
		f.cancelRef(others[i].Ref())
		for _, target := range targets {
			f.Equal(receipt, f.getIn(ours, target))
		}
	}
}

func idUnderManyKeys(f *fixture) {
	var messages []message.Message
	for i := range 20 {
		messages = append(messages, keyed(due("x"), fmt.Sprint(i)))
	}
	f.add(messages...)
	last := f.add(keyed(waiting("x"), "last"))
	_, err := f.Get(f.ctx, message.ByID("x"))
	f.ErrorContains(err, "give the order key")
	batch, _ := f.claimUpTo(20)
	f.settle(batch, bury(), 0)
	f.settle(batch, ack(), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19)
	_, err = f.Purge(f.ctx, topic)
	f.NoError(err)
	f.Equal(last, f.get("x"))
	f.cancel("x", message.CancelOptions{})

	// Each takes the place of a receipt, and of that one's entry in the index.
	f.add(keyed(waiting("x"), "7"))
	f.Equal("7", f.cancel("x", message.CancelOptions{}).OrderKey)
	_, _, err = f.Replace(f.ctx, keyed(waiting("x"), "5"))
	f.NoError(err)
	f.wait(5 * time.Millisecond)
	f.Equal("5", f.cancel("x", message.CancelOptions{}).OrderKey)
	f.Equal("5", f.get("x").OrderKey)
	f.withBriefReceipts()
	f.forgetAll()
}

// gatheredLookups has more records than one reply holds.
func gatheredLookups(f *fixture) {
	f.open(redisstore.Options{Shards: 3})
	var messages []message.Message
	var ids []string
	for i := range 200 {
		ids = append(ids, fmt.Sprint(i))
		for _, name := range []string{"a", "b", topic} {
			messages = append(messages, on(name, keyed(waiting(ids[i]), fmt.Sprint(name, i%7))))
		}
	}
	f.add(messages...)
	result, err := f.CancelIDs(f.ctx, ids, message.BulkOptions{Topic: topic})
	f.NoError(err)
	f.Equal(message.BulkResult{Matched: 200, Cancelled: 200}, result)
	f.Empty(f.listIDs(message.Query{Topic: topic}))
	f.Equal(message.Counts{Scheduled: 400}, f.counts())
}

func cursorHidesNamesakes(f *fixture) {
	cursorBeside := func(other message.Message) string {
		f.open(redisstore.Options{Shards: 1})
		f.add(on("other", other))
		f.add(keyed(due("x"), other.OrderKey), due("y"))
		page, err := f.List(f.ctx, message.Query{Topic: topic, Limit: 1})
		f.NoError(err)
		f.Equal([]string{"y"}, f.listIDs(message.Query{Topic: topic, Cursor: page.NextCursor}))
		return page.NextCursor
	}
	for _, key := range []string{"", "k"} {
		f.Equal(cursorBeside(keyed(due("z"), key)), cursorBeside(keyed(due("x"), key)))
	}
}

func cancelIDsOnTopic(f *fixture) {
	f.add(waiting("both"), on("other", waiting("both")), on("other", waiting("theirs")))
	result, err := f.CancelIDs(f.ctx, []string{"both"}, message.BulkOptions{})
	f.NoError(err)
	f.ErrorIs(result.Skipped[0].Err, message.ErrAmbiguous)

	result, err = f.CancelIDs(f.ctx, []string{"both", "theirs"}, message.BulkOptions{Topic: topic})
	f.NoError(err)
	f.Equal(1, result.Cancelled)
	f.ErrorIs(result.Skipped[0].Err, message.ErrNotFound)
	f.ElementsMatch([]string{"both", "theirs"}, f.listIDs(message.Query{Topic: "other"}))

	var invalid *message.InvalidError
	_, err = f.CancelIDs(f.ctx, nil, message.BulkOptions{Topic: "no topic"})
	f.ErrorAs(err, &invalid)
}

func rememberedOnTopics(f *fixture) {
	f.open(redisstore.Options{Shards: 4})
	remember := message.CancelOptions{Remember: time.Hour}
	_, err := f.Cancel(f.ctx, onTopic("sms", "named"), remember)
	f.NoError(err)
	_, err = f.Within(topicset.Of("sms", "%mail-*")).Cancel(f.ctx, message.ByID("matched"), remember)
	f.NoError(err)
	f.Equal(message.Cancelled, f.getIn(f.View, onTopic("sms", "named")).State)
	_, err = f.Cancel(f.ctx, message.ByID("named"), message.CancelOptions{})
	f.ErrorIs(err, message.ErrNotFound, "it is not cancelled on every topic")

	entries := f.exportAll()
	for range 2 {
		stopped := map[string][]string{}
		for _, id := range []string{"named", "matched"} {
			for _, name := range []string{"sms", "sms2", "%mail-eu", "%mail", "mail-eu"} {
				results := f.Submit(f.ctx, on(name, due(id)), on(name, keyed(due(id), "a")), on(name, keyed(due(id), "b")))
				for _, result := range results {
					f.NoError(result.Err)
					f.Equal(results[0].State, result.State)
				}
				if results[0].State == message.Cancelled {
					stopped[id] = append(stopped[id], name)
				}
			}
		}
		f.Equal(map[string][]string{"named": {"sms"}, "matched": {"sms", "%mail-eu"}}, stopped)
		f.moveTo(redisstore.Options{Shards: 3}, entries)
	}
}

func rememberedPatternIsSwept(f *fixture) {
	_, err := f.Within(topicset.Of("order*")).Cancel(f.ctx, message.ByID("x"), message.CancelOptions{Remember: time.Second})
	f.NoError(err)
	f.forgetAll()
	f.add(due("x"))
}
