package storetest

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func listChecks() []check {
	return []check{
		{"pages give each message once, by due time", pagesByDueTime},
		{"a listing covers every live state", listStates},
		{"counts and pages are right over thousands of topics", manyTopics},
		{"a page is bounded in bytes", pageBytes},
		{"a bad query is refused", badQueries},
	}
}

// listAll follows the cursors, and returns the messages and the number of pages.
func (f *fixture) listAll(query message.Query) (all []message.Status, pages int) {
	for {
		page, err := f.List(f.ctx, query)
		f.NoError(err)
		all, pages = append(all, page.Messages...), pages+1
		if query.Cursor = page.NextCursor; query.Cursor == "" {
			return all, pages
		}
	}
}

func (f *fixture) listIDs(query message.Query) (ids []string) {
	all, _ := f.listAll(query)
	for _, status := range all {
		ids = append(ids, status.ID)
	}
	return ids
}

func pagesByDueTime(f *fixture) {
	f.open(redisstore.Options{Shards: 4})
	// Most share a shard and one of three due times, which is where paging by score goes wrong.
	messages := slices.Concat(many(400, "k"), many(100, ""))
	for i := range messages {
		messages[i].Due, messages[i].Topic = past(i%3), []string{topic, "other"}[i%5/4]
	}
	f.add(messages...)

	for limit, wantPages := range map[int]int{50: 10, 499: 2, 1000: 1} {
		all, pages := f.listAll(message.Query{Limit: limit})
		f.Equal(wantPages, pages)
		f.True(slices.IsSortedFunc(all, func(a, b message.Status) int { return a.DueAt.Compare(b.DueAt) }))
		seen := map[string]bool{}
		for _, status := range all {
			seen[status.ID] = true
		}
		f.Len(all, len(messages))
		f.Len(seen, len(messages))
	}
	f.Len(f.listIDs(message.Query{Topic: "other"}), 100)
}

func listStates(f *fixture) {
	f.add(due("dead"), due("retry"), due("sending"), due("delivered"), waiting("waiting"))
	batch := f.claim("dead", "retry", "sending", "delivered")
	f.settle(batch, bury(), 0)
	f.settle(batch, retry(time.Hour), 1)
	f.settle(batch, ack(), 3)

	for state, want := range map[message.State][]string{
		"":                 {"sending", "retry", "dead", "waiting"},
		message.Scheduled:  {"retry", "waiting"},
		message.Delivering: {"sending"},
		message.Dead:       {"dead"},
	} {
		f.Equal(want, f.listIDs(message.Query{State: state, Limit: 1}))
	}
	dead := f.get("dead")
	f.Equal(message.ReasonRefused, dead.Reason)
	f.Equal("refused: no thanks", dead.LastError)

	stats, err := f.Stats(f.ctx)
	f.NoError(err)
	want := message.Counts{Scheduled: 2, Due: 1, Delivering: 1, Dead: 1}
	f.Equal(message.Stats{
		Counts: want, Topics: map[string]message.Counts{topic: want}, Controls: map[string]message.Control{},
		OldestDue: map[string]time.Time{topic: f.get("retry").DueAt},
	}, stats)
}

func manyTopics(f *fixture) {
	messages := many(min(f.backlog, 2500), "")
	for i := range messages {
		messages[i].Topic, messages[i].Due = "topic-"+messages[i].ID, past(len(messages)-i)
	}
	f.add(messages...)
	stats, err := f.Stats(f.ctx)
	f.NoError(err)
	f.Len(stats.Topics, len(messages))
	f.Equal(message.Counts{Scheduled: len(messages), Due: len(messages)}, stats.Counts)

	query := message.Query{Limit: 2}
	for _, want := range [][]string{{"000001", "000002"}, {"000003", "000004"}} {
		page, err := f.List(f.ctx, query)
		f.NoError(err)
		f.Len(page.Messages, 2)
		f.Equal(want, []string{page.Messages[0].ID, page.Messages[1].ID})
		query.Cursor = page.NextCursor
	}
}

func pageBytes(f *fixture) {
	body := bytes.Repeat([]byte{'x'}, 3<<20)
	for i := range 3 {
		f.add(message.Message{ID: fmt.Sprint(i), Topic: topic, Body: body, Due: past(0)})
	}
	all, pages := f.listAll(message.Query{})
	f.Equal(2, pages)
	f.Len(all, 3)
	f.True(bytes.Equal(body, all[2].Body))
}

func badQueries(f *fixture) {
	for _, bad := range []struct {
		field string
		query message.Query
	}{
		{"topic", message.Query{Topic: "a b"}},
		{"state", message.Query{State: message.Delivered}},
		{"limit", message.Query{Limit: message.MaxPageSize + 1}},
		{"cursor", message.Query{Cursor: "not a cursor"}},
		{"cursor", message.Query{Cursor: "AgAA"}},
		{"reason", message.Query{Reason: "tired"}},
		{"reason", message.Query{Reason: message.ReasonExpired, State: message.Scheduled}},
		{"search", message.Query{Search: "a\x00b"}},
		{"order_key", message.Query{OrderKey: new("\x01")}},
		{"created_before", message.Query{CreatedBefore: time.Unix(-1, 0)}},
		{"due_after", message.Query{DueAfter: time.Unix(2, 0), DueBefore: time.Unix(1, 0)}},
	} {
		_, err := f.List(f.ctx, bad.query)
		var invalid *message.InvalidError
		f.ErrorAs(err, &invalid)
		f.Equal(bad.field, invalid.Field)
	}
}
