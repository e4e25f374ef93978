package storetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func bulkChecks() []check {
	return []check{
		{"a cancel by filter pages on while its messages vanish", bulkPages},
		{"a cancel by filter is too late for what may have been sent", bulkTooLate},
		{"a cancel of scheduled messages accounts for those in flight, and spares the dead", bulkOfScheduled},
		{"a cancel by filter judges a message that changes under it afresh", bulkRacesChanges},
		{"a cancel by filter that races claims is true either way", bulkRacesClaims},
		{"a cancel of ids answers for each", bulkByIDs},
		{"a bulk cancel keeps to its scope", bulkInScope},
		{"a bad bulk cancel is refused whole", badBulk},
	}
}

// cancelAll follows the cursors, and adds the pages up.
func (f *fixture) cancelAll(query message.Query, options message.BulkOptions) (sum message.BulkResult) {
	for {
		page, err := f.CancelMatching(f.ctx, query, options)
		f.NoError(err)
		sum.Matched, sum.Cancelled = sum.Matched+page.Matched, sum.Cancelled+page.Cancelled
		sum.TooLate, sum.MaybeSent = sum.TooLate+page.TooLate, sum.MaybeSent+page.MaybeSent
		if query.Cursor = page.NextCursor; query.Cursor == "" {
			return sum
		}
	}
}

func tagged(m message.Message, tag string) message.Message {
	m.Tag = tag
	return m
}

func bulkPages(f *fixture) {
	f.open(redisstore.Options{Shards: 2})
	// They share one due time, so a cursor that counted would skip some.
	messages := slices.Concat(many(f.backlog/4, ""), many(f.backlog/4, "k"))
	for i := range messages {
		messages[i].Tag = []string{"bad", "good"}[i%2]
	}
	f.add(messages...)
	half := len(messages) / 2
	query := message.Query{Topic: topic, Tag: "bad", Limit: min(half/3, message.MaxPageSize)}
	f.Equal(message.BulkResult{Matched: half}, f.cancelAll(query, message.BulkOptions{DryRun: true}))
	f.Equal(message.BulkResult{Matched: half, Cancelled: half}, f.cancelAll(query, message.BulkOptions{}))
	f.Zero(f.cancelAll(query, message.BulkOptions{}))
	f.Equal(half, f.counts().Scheduled)
	f.Equal(message.Cancelled, f.Submit(f.ctx, messages[0])[0].State, "it leaves receipts")
}

func bulkTooLate(f *fixture) {
	f.add(due("sending"), due("timed out"), keyed(due("failed"), "k"), due("dead"), due("delivered"))
	batch := f.claim("sending", "timed out", "failed", "dead", "delivered")
	timedOut := retry(time.Hour)
	timedOut.MaybeSent = true
	for i, outcome := range []redisstore.Settlement{timedOut, retry(time.Hour), bury(), ack()} {
		f.settle(batch, outcome, i+1)
	}
	f.add(keyed(due("behind"), "k"), waiting("waiting"))
	f.claim()

	all := message.Query{Topic: topic}
	f.Equal(message.BulkResult{Matched: 6, Cancelled: 4, TooLate: 2}, f.cancelAll(all, message.BulkOptions{}))
	f.Equal([]string{"sending", "timed out"}, f.listIDs(all))
	f.Equal(message.BulkResult{Matched: 2}, f.cancelAll(all, message.BulkOptions{Force: true, DryRun: true}))
	f.Equal(message.BulkResult{Matched: 2, Cancelled: 2, MaybeSent: 2}, f.cancelAll(all, message.BulkOptions{Force: true}))
	f.True(f.get("sending").MaybeSent)
	f.settle(batch, retry(0), 0)
	f.Zero(f.counts())
}

func bulkOfScheduled(f *fixture) {
	f.add(due("sending"), due("dead"))
	f.settle(f.claim("sending", "dead"), bury(), 1)
	f.add(due("claimed meanwhile"), waiting("waiting"))
	addHook(f.client, interloper{act: new(func() { f.claim("claimed meanwhile") })})

	scheduled := message.Query{Topic: topic, State: message.Scheduled}
	f.Equal(message.BulkResult{Matched: 3, Cancelled: 1, TooLate: 2}, f.cancelAll(scheduled, message.BulkOptions{}))
	f.Equal(message.BulkResult{Matched: 2, Cancelled: 2, MaybeSent: 2}, f.cancelAll(scheduled, message.BulkOptions{Force: true}))
	f.Equal([]string{"dead"}, f.listIDs(message.Query{}))
}

// interloper acts once, just before the first script that may change a message.
type interloper struct {
	replayHook
	act *func()
}

func (i interloper) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	// Only a change is given a record, which starts with these bytes.
	isRecord := func(arg any) bool {
		text, _ := arg.(string)
		return len(text) > 2 && text[:2] == "\xd1\x02"
	}
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if act := *i.act; act != nil && slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return slices.ContainsFunc(cmd.Args(), isRecord) }) {
			*i.act = nil
			act()
		}
		return next(ctx, cmds)
	}
}

func bulkRacesChanges(f *fixture) {
	f.add(tagged(due("claimed"), "bad"))
	for _, id := range []string{"fixed", "still bad", "moved", "other topic", "untouched"} {
		f.add(tagged(waiting(id), "bad"))
	}
	addHook(f.client, interloper{act: new(func() {
		f.claim("claimed")
		f.cancel("other topic", message.CancelOptions{})
		elsewhere := tagged(waiting("other topic"), "bad")
		elsewhere.Topic = "other"
		for _, m := range []message.Message{tagged(waiting("fixed"), "good"), tagged(waiting("still bad"), "bad"), elsewhere} {
			_, _, err := f.Replace(f.ctx, m)
			f.NoError(err)
		}
		_, err := f.Reschedule(f.ctx, message.ByID("moved"), message.After(3*time.Hour))
		f.NoError(err)
	})})
	result := f.cancelAll(message.Query{Topic: topic, Tag: "bad", DueBefore: f.Now().Add(2 * time.Hour)}, message.BulkOptions{})
	f.Equal(message.BulkResult{Matched: 3, Cancelled: 2, TooLate: 1}, result)
	f.ElementsMatch([]string{"claimed", "fixed", "moved", "other topic"}, f.listIDs(message.Query{}))
}

func bulkRacesClaims(f *fixture) {
	messages := many(100, "")
	f.add(messages...)
	var result message.BulkResult
	var group sync.WaitGroup
	group.Go(func() { result = f.cancelAll(message.Query{Topic: topic, Limit: 10}, message.BulkOptions{}) })
	var claimed []string
	for range 20 {
		batch, _ := f.claimUpTo(3)
		claimed = append(claimed, idsOf(batch)...)
	}
	group.Wait()
	f.Equal(len(messages), result.Cancelled+len(claimed))
	f.ElementsMatch(claimed, f.listIDs(message.Query{}))
}

func bulkByIDs(f *fixture) {
	f.add(due("sending"), due("delivered"), due("dead"), waiting("plain"), keyed(waiting("keyed"), "k"), waiting("cancelled"),
		keyed(waiting("twice"), "a"), keyed(waiting("twice"), "b"), waiting("damaged"), waiting("spared"))
	batch := f.claim("sending", "delivered", "dead")
	f.settle(batch, ack(), 1)
	f.settle(batch, bury(), 2)
	f.cancel("cancelled", message.CancelOptions{})
	f.cancel("ahead", message.CancelOptions{Remember: time.Hour})
	f.alter("damaged", junk)

	ids := []string{"sending", "delivered", "unknown", "twice", "damaged", "dead", "plain", "plain", "keyed", "cancelled", "ahead"}
	refusals := []error{message.ErrTooLate, message.ErrTooLate, message.ErrNotFound, message.ErrAmbiguous, redisstore.ErrCorrupt}
	for _, turn := range []struct {
		dryRun               bool
		cancelled, scheduled int
	}{{true, 0, 6}, {false, 5, 4}, {false, 5, 4}} {
		result, err := f.CancelIDs(f.ctx, ids, message.BulkOptions{DryRun: turn.dryRun})
		f.NoError(err)
		f.Len(result.Skipped, len(refusals))
		for i, skipped := range result.Skipped {
			f.Equal(ids[i], skipped.ID)
			f.ErrorIs(skipped.Err, refusals[i])
		}
		result.Skipped = nil
		f.Equal(message.BulkResult{Matched: 7, Cancelled: turn.cancelled, TooLate: 2}, result)
		f.Equal(turn.scheduled, f.counts().Scheduled)
	}
	result, err := f.CancelIDs(f.ctx, ids[:1], message.BulkOptions{Force: true})
	f.NoError(err)
	f.Equal(message.BulkResult{Matched: 1, Cancelled: 1, MaybeSent: 1}, result)
}

func bulkInScope(f *fixture) {
	f.add(due("sending"), waiting("waiting"))
	f.claim("sending")
	outside := f.Within(topicset.All().Without(topic))
	result, err := outside.CancelMatching(f.ctx, message.Query{Topic: topic}, message.BulkOptions{Force: true})
	f.NoError(err)
	f.Zero(result)
	result, err = outside.CancelIDs(f.ctx, []string{"waiting"}, message.BulkOptions{})
	f.NoError(err)
	f.ErrorIs(result.Skipped[0].Err, message.ErrNotFound)
	f.Equal(message.Counts{Scheduled: 1, Delivering: 1}, f.counts())
}

func badBulk(f *fixture) {
	f.add(waiting("a"), waiting("b"))
	listed, err := f.List(f.ctx, message.Query{Limit: 1})
	f.NoError(err)
	byQuery := func(query message.Query) error {
		_, err := f.CancelMatching(f.ctx, query, message.BulkOptions{})
		return err
	}
	byIDs := func(ids ...string) error {
		_, err := f.CancelIDs(f.ctx, ids, message.BulkOptions{})
		return err
	}
	for _, bad := range []struct {
		field string
		err   error
	}{
		{"topic", byQuery(message.Query{IDPrefix: "a"})},
		{"state", byQuery(message.Query{Topic: topic, State: "waiting"})},
		{"cursor", byQuery(message.Query{Topic: topic, Cursor: listed.NextCursor})},
		{"ids", byIDs("a", "")},
		{"ids", byIDs(slices.Repeat([]string{"a"}, message.MaxBatchMessages+1)...)},
	} {
		invalid, ok := errors.AsType[*message.InvalidError](bad.err)
		f.True(ok, "%s: %v", bad.field, bad.err)
		f.Equal(bad.field, invalid.Field)
	}
	f.Equal(2, f.counts().Scheduled)
}
