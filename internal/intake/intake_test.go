package intake_test

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

func openStore(t *testing.T) *redisstore.Store {
	t.Helper()
	store, err := redisstore.Open(t.Context(), redistest.Memory(t), redisstore.Options{Shards: 1})
	require.NoError(t, err)
	return store
}

func open(t *testing.T, options intake.Options) *intake.Intake {
	t.Helper()
	return intake.New(openStore(t), options)
}

// addDeadLetter has a message of the topic orders refused, as a scheduler would record it.
func addDeadLetter(t *testing.T, store *redisstore.Store, owner *intake.Scoped) {
	t.Helper()
	require.NoError(t, owner.Submit(t.Context(), message.Message{Topic: "orders", Due: message.At(time.Unix(1, 0))})[0].Err)
	lease, err := store.NewNode().Acquire(t.Context(), 0, time.Hour)
	require.NoError(t, err)
	claimed, _, err := lease.Claim(t.Context(), redisstore.ClaimRequest{Topic: "orders", MaxMessages: 1, MaxBytes: 1 << 20})
	require.NoError(t, err)
	require.Len(t, claimed.Messages, 1)
	require.NoError(t, errOf(claimed.Settle(t.Context(), redisstore.Settlement{Action: redisstore.Bury, Reason: message.ReasonRefused})))
}

func on(topic, id string) message.Message {
	return message.Message{ID: id, Topic: topic, Due: message.After(time.Hour)}
}

func daily(topic string) message.Schedule {
	return message.Schedule{Name: "daily", Cron: "@daily", Message: message.Message{Topic: topic}}
}

func errOf[T any](_ T, err error) error { return err }

func errOf3[T, U any](_ T, _ U, err error) error { return err }

// callsOn makes every call that can name a topic, and returns the errors by method.
func callsOn(ctx context.Context, s *intake.Scoped, topic string) map[string]error {
	ref, query := message.Ref{ID: "o1", Topic: topic}, message.Query{Topic: topic}
	known := s.Submit(ctx, on(topic, "o4"))[0].Status
	known.Topic = topic
	revision := func(id string) redisstore.Revision {
		s.Submit(ctx, on(topic, id))
		known, _ := s.Revision(ctx, message.ByID(id)) // Outside the scope there is none.
		known.Topic = topic
		return known
	}
	request := redisstore.Request{Message: on(topic, "")}
	return map[string]error{
		"Revision":           errOf(s.Revision(ctx, message.Ref{ID: "o4", Topic: topic})),
		"SwapNote":           errOf(s.SwapNote(ctx, topic, "name", "", "note")),
		"CancelRevision":     s.CancelRevision(ctx, revision("o6"), redisstore.Stamp{}),
		"RescheduleRevision": s.RescheduleRevision(ctx, revision("o7"), request, redisstore.Stamp{}),
		"ReplaceRevision":    errOf(s.ReplaceRevision(ctx, revision("o8"), request, redisstore.Stamp{})),
		"CancelExactly":      errOf(s.CancelExactly(ctx, known)),
		"CheckTopic":         s.CheckTopic(topic),
		"Submit":             s.Submit(ctx, on(topic, "o2"))[0].Err,
		"SubmitRequests":     s.SubmitRequests(ctx, redisstore.Request{Message: on(topic, "o3")})[0].Err,
		"Replace":            errOf3(s.Replace(ctx, on(topic, "o1"))),
		"Get":                errOf(s.Get(ctx, ref)),
		"List":               errOf(s.List(ctx, query)),
		"Forecast":           errOf(s.Forecast(ctx, topic, time.Minute, 60)),
		"Reschedule":         errOf(s.Reschedule(ctx, ref, message.After(0))),
		"Cancel":             errOf(s.Cancel(ctx, ref, message.CancelOptions{Remember: time.Hour})),
		"CancelIDs":          errOf(s.CancelIDs(ctx, []string{"o1"}, message.BulkOptions{Topic: topic})),
		"CancelMatching":     errOf(s.CancelMatching(ctx, query, message.BulkOptions{})),
		"PutSchedule":        errOf3(s.PutSchedule(ctx, daily(topic))),
		"CheckAll":           s.CheckAll(ctx, on(topic, "o2")),
	}
}

func TestNoCallReachesOutsideItsScope(t *testing.T) {
	for name, c := range map[string]struct {
		scope topicset.Set
		topic string
	}{
		"the zero scope":              {topicset.Set{}, "orders"},
		"the zero scope and no topic": {topicset.Set{}, ""},
		"another topic's scope":       {topicset.Of("mail-*"), "orders"},
		"a scope without the topic":   {topicset.All().Without("orders"), "orders"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, store := t.Context(), openStore(t)
			in := intake.New(store, intake.Options{})
			owner, stranger := in.Within(topicset.Of("orders")), in.Within(c.scope)
			addDeadLetter(t, store, owner)
			require.NoError(t, owner.Submit(ctx, on("orders", "o1"))[0].Err)
			require.NoError(t, errOf3(owner.PutSchedule(ctx, daily("orders"))))
			before, err := owner.List(ctx, message.Query{})
			require.NoError(t, err)

			errs := callsOn(ctx, stranger, c.topic)
			for method := range reflect.TypeFor[*intake.Scoped]().Methods() {
				// The view confines these by itself: see below.
				if !slices.Contains([]string{"Stats", "Schedules", "CountDead", "Redrive", "Purge"}, method.Name) {
					var refusal *intake.ScopeError
					assert.ErrorAs(t, errs[method.Name], &refusal, method.Name)
				}
			}

			if counts, _, err := stranger.CountDead(ctx, c.topic, ""); err == nil {
				assert.Zero(t, counts[message.ReasonRefused])
			}
			for _, act := range []func(context.Context, string, ...message.Reason) (int, error){stranger.Redrive, stranger.Purge} {
				count, _ := act(ctx, c.topic) // Whether it fails or finds nothing, the dead letter must stay.
				assert.Zero(t, count)
			}
			stats, err := stranger.Stats(ctx)
			require.NoError(t, err)
			assert.Empty(t, stats.Topics)
			assert.Zero(t, stats.Counts)
			schedules := stranger.Schedules()
			page, err := schedules.List(ctx, 0, "")
			require.NoError(t, err)
			assert.Empty(t, page.Schedules)
			for _, err := range []error{
				errOf(schedules.Get(ctx, "daily")), errOf(schedules.RunNow(ctx, "daily")), errOf(schedules.Pause(ctx, "daily")),
				errOf(schedules.Resume(ctx, "daily")), errOf(schedules.Delete(ctx, "daily")),
			} {
				assert.ErrorIs(t, err, message.ErrNotFound)
			}

			after, err := owner.List(ctx, message.Query{})
			require.NoError(t, err)
			assert.Equal(t, before, after)
			assert.NoError(t, errOf(owner.Schedules().Get(ctx, "daily")))
		})
	}
}

func TestEveryCallWorksWithinItsScope(t *testing.T) {
	for method, err := range callsOn(t.Context(), open(t, intake.Options{}).Within(topicset.Of("ord*")), "orders") {
		assert.NoError(t, err, method)
	}
}

func TestARefusedMessageDoesNotStopItsBatch(t *testing.T) {
	results := open(t, intake.Options{}).Within(topicset.Of("mail")).Submit(t.Context(),
		on("orders", "a"), on("mail", "b"), on("", "c"), on("mail", "d"))
	assert.EqualError(t, results[0].Err, `topic: "orders" is not among the allowed topics (mail)`)
	assert.ErrorContains(t, results[2].Err, "topic: it is missing")
	for i, id := range []string{"a", "b", "c", "d"} {
		assert.Equal(t, id, results[i].ID)
		assert.Equal(t, i%2 == 1, results[i].State == message.Scheduled, id)
	}
}

func TestEveryWayInGivesTheNodesRoomToAMessageWithNone(t *testing.T) {
	for given, want := range map[string]string{"": "east", "west": "west"} {
		ctx, s := t.Context(), open(t, intake.Options{Room: "east"}).Within(topicset.All())
		m, schedule := on("orders", ""), daily("orders")
		m.Room, schedule.Message.Room = given, given
		assert.Equal(t, want, s.Submit(ctx, m)[0].Room)
		assert.Equal(t, want, s.SubmitRequests(ctx, redisstore.Request{Message: m})[0].Room)

		m.ID = "o1"
		replaced, _, err := s.Replace(ctx, m)
		require.NoError(t, err)
		assert.Equal(t, want, replaced.Room)

		require.NoError(t, errOf3(s.PutSchedule(ctx, schedule)))
		sent, err := s.Schedules().RunNow(ctx, "daily")
		require.NoError(t, err)
		assert.Equal(t, want, sent.Room)
	}
}
