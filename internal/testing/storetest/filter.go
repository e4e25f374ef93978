package storetest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func filterChecks() []check {
	return []check{
		{"a number is found in the id, the order key or a key, and nowhere else", searchFinds},
		{"a page that finds nothing does bounded work", boundedSearch},
		{"due bounds and an order key skip what can't match", filtersSeek},
		{"only the bodies of a page leave Redis", othersBodiesStay},
		{"dead letters are counted, sent again and purged by reason", deadByReason},
		{"a purge takes every old letter, whatever dies meanwhile", purgeRacesDeaths},
		{"random filters and pages agree with a plain model", filtersAgreeWithModel},
	}
}

func searchFinds(f *fixture) {
	f.open(redisstore.Options{})
	inKeys := func(id, topic string, body []byte) message.Message {
		m := waiting(id)
		m.Topic, m.Body, m.Tag, m.Keys = topic, body, "paid", []string{strings.Repeat("k", 200), "order:4711"}
		return m
	}
	elsewhere := waiting("elsewhere")
	elsewhere.Topic, elsewhere.Body, elsewhere.Tag = "t4711", []byte("4711"), "4711"
	elsewhere.Keys, elsewhere.Properties = []string{"47", "11"}, map[string]string{"order": "4711"}
	f.add(
		waiting("close-4711"), keyed(waiting("ship"), "order-4711"), keyed(waiting("47"), "11"), elsewhere,
		inKeys("no body", "a", nil), inKeys("plain", "b", bytes.Repeat([]byte("x"), 300)),
		inKeys("packed", "c", bytes.Repeat([]byte("x"), 3000)), inKeys("apart", "d", bytes.Repeat([]byte("x"), 5000)),
	)
	f.ElementsMatch([]string{"close-4711", "ship", "no body", "plain", "packed", "apart"}, f.listIDs(message.Query{Search: "4711"}))
	f.ElementsMatch([]string{"no body", "plain", "packed", "apart"}, f.listIDs(message.Query{Key: "order:4711"}))
	f.Empty(f.listIDs(message.Query{Key: "4711"}))
	f.Empty(f.listIDs(message.Query{Search: "4.11"}), "it is text, and no pattern")
}

// haystack has 400 messages, each due a millisecond after the one before, in a store whose pages do little work.
func (f *fixture) haystack() []message.Message {
	f.open(redisstore.Options{Shards: 4, PageWork: 20})
	messages := many(400, "")
	for i := range messages {
		messages[i].Due = past(i)
	}
	f.add(messages...)
	return messages
}

func boundedSearch(f *fixture) {
	messages := f.haystack()
	query := message.Query{Search: messages[399].ID, Limit: 1}
	page, err := f.List(f.ctx, query)
	f.NoError(err)
	f.Empty(page.Messages)
	f.NotEmpty(page.NextCursor)
	f.Equal([]string{query.Search}, f.listIDs(query))
}

func filtersSeek(f *fixture) {
	messages := f.haystack()
	after, _ := past(300).Time()
	all, pages := f.listAll(message.Query{DueAfter: after, DueBefore: after.Add(2 * time.Millisecond), Limit: 1})
	f.Equal(1, pages)
	f.Len(all, 1)
	f.Equal(messages[301].ID, all[0].ID, "both bounds are strict")

	f.add(keyed(waiting("last"), "k"))
	_, byKey := f.listAll(message.Query{OrderKey: new("k"), Limit: 1})
	_, bySearch := f.listAll(message.Query{Search: "k", Limit: 1})
	f.Less(2*byKey, bySearch, "an order key is on one shard of the four")
}

// replyMeter adds up the size of the replies to pipelines.
type replyMeter struct {
	replayHook
	sizeBytes *atomic.Int64
}

func (m replyMeter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			switch cmd := cmd.(type) {
			case *redis.Cmd:
				m.sizeBytes.Add(int64(len(fmt.Sprint(cmd.Val()))))
			case *redis.SliceCmd:
				m.sizeBytes.Add(int64(len(fmt.Sprint(cmd.Val()))))
			}
		}
		return err
	}
}

func othersBodiesStay(f *fixture) {
	const bodyBytes = 4000
	noise := rand.NewChaCha8([32]byte{})
	messages := many(30, "")
	for i := range messages {
		// It doesn't compress, and only a search that reads bodies would find the number in it.
		body := make([]byte, bodyBytes*(1+i%2))
		_, _ = noise.Read(body)
		messages[i].Body, messages[i].Keys, messages[i].Tag = slices.Concat(body, []byte("4711")), []string{"k"}, "t"
	}
	f.add(messages...)
	batch, _ := f.claimUpTo(20)
	f.settle(batch, retry(time.Hour), 0, 1, 2, 3)
	f.settle(batch, bury(), 4, 5, 6, 7)

	meter := replyMeter{sizeBytes: new(atomic.Int64)}
	addHook(f.client, meter)
	for _, query := range []message.Query{
		{Search: "4711"}, {Key: "4711"}, {Tag: "4711"}, {IDPrefix: "4711"}, {OrderKey: new("4711")},
		{Reason: message.ReasonExpired}, {CreatedBefore: time.Unix(1, 0)}, {DueBefore: time.Unix(1, 0)},
	} {
		meter.sizeBytes.Store(0)
		f.Empty(f.listIDs(query))
		f.Less(meter.sizeBytes.Load(), int64(bodyBytes), "%+v", query)
	}
}

func deadByReason(f *fixture) {
	f.add(due("refused"), due("tired"), due("also tired"), due("expired"), waiting("alive"))
	batch := f.claim("refused", "tired", "also tired", "expired")
	for i, reason := range []message.Reason{message.ReasonRefused, message.ReasonExhausted, message.ReasonExhausted, message.ReasonExpired} {
		f.settle(batch, redisstore.Settlement{Action: redisstore.Bury, Reason: reason}, i)
	}
	counts, cursor, err := f.CountDead(f.ctx, topic, "")
	f.NoError(err)
	f.Empty(cursor)
	f.Equal(map[message.Reason]int{message.ReasonRefused: 1, message.ReasonExhausted: 2, message.ReasonExpired: 1}, counts)

	_, err = f.Purge(f.ctx, topic, "")
	f.ErrorAs(err, new(*message.InvalidError), "an empty reason must not mean all")
	purged, err := f.Purge(f.ctx, topic, message.ReasonExpired, message.ReasonCorrupt)
	f.NoError(err)
	f.Equal(1, purged)
	redriven, err := f.Redrive(f.ctx, topic, message.ReasonExhausted)
	f.NoError(err)
	f.Equal(2, redriven)
	f.Equal([]string{"refused"}, f.listIDs(message.Query{State: message.Dead}))
	f.Equal([]string{"tired", "also tired", "alive"}, f.listIDs(message.Query{State: message.Scheduled}))
}

func purgeRacesDeaths(f *fixture) {
	last := due("last")
	last.Due = past(2)
	f.add(append(many(redisstore.MaxClaimMessages, ""), last)...)
	f.drain(func(batch *redisstore.Batch) { f.settle(batch, bury()) })
	between := due("between")
	between.Due = past(1)
	f.add(between)
	dying := f.claim("between")
	addHook(f.client, interloper{act: new(func() { f.settle(dying, bury()) })})

	_, err := f.Purge(f.ctx, topic)
	f.NoError(err)
	f.NotContains(f.listIDs(message.Query{State: message.Dead}), "last")
}

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

// sometimes is one of the choices for a query in five, and else no filter.
func sometimes[T any](random *rand.Rand, choices ...T) (choice T) {
	if random.IntN(5) == 0 {
		return pick(random, choices...)
	}
	return choice
}

// scatter stores messages in every live state and set, and returns them as a call by id sees them.
func (f *fixture) scatter(random *rand.Rand, count int) (live []message.Status) {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = message.Message{
			ID: fmt.Sprint(pick(random, "a", "ab", "b"), i), Topic: pick(random, topic, topic, "other"),
			OrderKey: pick(random, "", "", "", "k", "k1", "ak"), Tag: pick(random, "", "t", "t1"),
			Keys: pick(random, nil, []string{"x"}, []string{"x1", "y"}), Body: bytes.Repeat([]byte("x1"), pick(random, 0, 1, 1, 100, 500, 3000)),
			Due: pick(random, past(0), past(0), past(random.IntN(9)), message.At(time.UnixMilli(4e12+random.Int64N(9)))),
		}
	}
	for part := range slices.Chunk(messages, count/3) {
		f.add(part...)
		f.wait(2 * time.Millisecond)
	}
	timedOut := retry(time.Hour)
	timedOut.MaybeSent = true
	expired := redisstore.Settlement{Action: redisstore.Bury, Reason: message.ReasonExpired}
	for _, lease := range []*redisstore.Lease{f.lease, f.acquire(1, time.Hour)} {
		for _, name := range []string{topic, topic, topic, "other"} {
			batch, _, err := lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: name, MaxMessages: count / 20, MaxBytes: 1 << 20})
			f.NoError(err)
			for i := 1; i < len(batch.Messages); i++ {
				f.settle(batch, pick(random, retry(time.Hour), timedOut, bury(), expired, ack()), i)
			}
		}
	}
	for _, m := range messages {
		status, err := f.Get(f.ctx, m.Ref())
		if f.NoError(err); status.State.Live() {
			live = append(live, status)
		}
	}
	return live
}

func randomQuery(random *rand.Rand, live []message.Status) message.Query {
	a, b := pick(random, live...), pick(random, live...)
	// A bound need not be a whole millisecond.
	nudge := pick(random, 0, 0, time.Microsecond, -time.Microsecond)
	for {
		q := message.Query{
			Topic: pick(random, "", topic, topic), State: sometimes(random, message.Scheduled, message.Delivering, message.Dead),
			Reason: sometimes(random, message.ReasonRefused, message.ReasonExpired, ""), Search: sometimes(random, "1", "x1", "k", "ab", "y"),
			IDPrefix: sometimes(random, "a", "ab", "b1"), OrderKey: sometimes(random, new(""), new("k"), new("k1")),
			Key: sometimes(random, "x", "x1", "y"), Tag: sometimes(random, "t", "t1"),
			DueAfter: sometimes(random, a.DueAt.Add(nudge)), DueBefore: sometimes(random, b.DueAt.Add(nudge)),
			CreatedAfter: sometimes(random, a.CreatedAt.Add(nudge)), CreatedBefore: sometimes(random, b.CreatedAt.Add(nudge)),
			Limit: pick(random, 2, 5, 20, 0),
		}
		if q.Validate() == nil {
			return q
		}
	}
}

// selects is the meaning of a query, written the plain way.
func selects(q *message.Query, s *message.Status) bool {
	return !slices.Contains([]bool{
		q.Topic == "" || q.Topic == s.Topic,
		q.State == "" || q.State == s.State,
		q.Reason == "" || q.Reason == s.Reason,
		strings.Contains(strings.Join(append([]string{s.ID, s.OrderKey}, s.Keys...), " "), q.Search),
		strings.HasPrefix(s.ID, q.IDPrefix),
		q.OrderKey == nil || *q.OrderKey == s.OrderKey,
		q.Key == "" || slices.Contains(s.Keys, q.Key),
		q.Tag == "" || q.Tag == s.Tag,
		s.DueAt.After(q.DueAfter), q.DueBefore.IsZero() || s.DueAt.Before(q.DueBefore),
		s.CreatedAt.After(q.CreatedAfter), q.CreatedBefore.IsZero() || s.CreatedAt.Before(q.CreatedBefore),
	}, false)
}

func idsWhere(statuses []message.Status, keep func(*message.Status) bool) (ids []string) {
	for i := range statuses {
		if keep(&statuses[i]) {
			ids = append(ids, statuses[i].ID)
		}
	}
	return ids
}

func filtersAgreeWithModel(f *fixture) {
	for seed := range uint64(1 + f.backlog/5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		f.open(redisstore.Options{Shards: 2, PageWork: 8})
		live := f.scatter(random, 120)
		inOrder, _ := f.listAll(message.Query{Limit: message.MaxPageSize})
		f.ElementsMatch(live, inOrder)

		for turn := range 30 {
			query := randomQuery(random, live)
			note := fmt.Sprintf("seed %d, turn %d: %+v", seed, turn, query)
			matches := func(s *message.Status) bool { return selects(&query, s) }
			f.Equal(idsWhere(inOrder, matches), f.listIDs(query), note)
			if turn%5 != 4 {
				continue
			}
			query.Topic = topic
			// A cancel takes a message in flight for one that is scheduled, as it is again if the attempt fails.
			matches = func(s *message.Status) bool {
				again := *s
				again.State = message.Scheduled
				return selects(&query, s) || s.State == message.Delivering && selects(&query, &again)
			}
			inTime := func(s *message.Status) bool { return matches(s) && !s.MaybeSent && s.State != message.Delivering }
			matched, cancelled := len(idsWhere(inOrder, matches)), len(idsWhere(inOrder, inTime))
			want := message.BulkResult{Matched: matched, TooLate: matched - cancelled}
			f.Equal(want, f.cancelAll(query, message.BulkOptions{DryRun: true}), note)
			if cancelled < len(inOrder)/4 { // The rest must last for the turns to come.
				want.Cancelled = cancelled
				f.Equal(want, f.cancelAll(query, message.BulkOptions{}), note)
				inOrder = slices.DeleteFunc(inOrder, func(s message.Status) bool { return inTime(&s) })
			}
		}
		left, _ := f.listAll(message.Query{Limit: message.MaxPageSize})
		f.Equal(inOrder, left, "seed %d", seed)
	}
}
