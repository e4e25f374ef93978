package client_test

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// eachWayToSubmit runs a test with Submit, and with a batch of one.
func eachWayToSubmit(t *testing.T, test func(r *rig, submit func(message.Message) message.Result)) {
	withRig(t, func(r *rig) {
		test(r, func(m message.Message) message.Result {
			result, err := r.client.Submit(r.Context(), m)
			require.Equal(r, err, result.Err)
			return result
		})
	})
	withRig(t, func(r *rig) {
		test(r, func(m message.Message) message.Result {
			return r.client.SubmitBatch(r.Context(), []message.Message{m})[0]
		})
	})
}

func TestALostAnswerSchedulesOnceAndIsNoDuplicate(t *testing.T) {
	eachWayToSubmit(t, func(r *rig, submit func(message.Message) message.Result) {
		for _, id := range []string{"", "o1"} {
			r.inject(loseAnswer, loseAnswer)
			result := submit(order(id))
			require.NoError(r, result.Err)
			assert.False(r, result.Duplicate)
		}
		assert.Equal(r, 2, r.counts().Scheduled)
	})
}

func TestATrueDuplicateIsReportedEvenThroughARetry(t *testing.T) {
	eachWayToSubmit(t, func(r *rig, submit func(message.Message) message.Result) {
		submit(order("o1"))
		assert.True(r, submit(order("o1")).Duplicate)
		time.Sleep(time.Millisecond)
		r.inject(loseAnswer)
		assert.True(r, submit(order("o1")).Duplicate)
	})
}

func TestAFailedSubmitGivesItsIDAndRemembersAnEarlierDoubt(t *testing.T) {
	eachWayToSubmit(t, func(r *rig, submit func(message.Message) message.Result) {
		r.inject(loseAnswer, refuseConnection, refuseConnection, refuseConnection)
		result := submit(order(""))
		require.ErrorIs(r, result.Err, client.ErrUnreachable)
		assert.True(r, r.requestError(result.Err).MaybeApplied)

		assert.True(r, submit(result.Message).Duplicate)
		assert.Equal(r, 1, r.counts().Scheduled)
	})
}

func TestAConflictSettlesAnEarlierDoubt(t *testing.T) {
	eachWayToSubmit(t, func(r *rig, submit func(message.Message) message.Result) {
		other := order("o1")
		other.Body = []byte("other")
		submit(other)
		r.inject(loseAnswer)
		err := submit(order("o1")).Err
		require.ErrorIs(r, err, message.ErrConflict)
		assert.False(r, r.requestError(err).MaybeApplied)
	})
}

// echoStore accepts every message but those whose id is busy, and records the size of each batch.
type echoStore struct {
	intake.Store
	busy  map[string]int
	sizes []int
}

func (s *echoStore) Submit(_ context.Context, messages ...message.Message) []message.Result {
	s.sizes = append(s.sizes, len(messages))
	results := make([]message.Result, len(messages))
	for i, m := range messages {
		results[i].ID, results[i].State = m.ID, message.Scheduled
		if s.busy[m.ID] > 0 {
			s.busy[m.ID]--
			results[i].Err = redisstore.ErrBusy
		}
	}
	return results
}

func (s *echoStore) Within(topicset.Set) intake.Store { return s }

func (r *rig) useEcho(busy map[string]int) *echoStore {
	echo := &echoStore{Store: r.store, busy: busy}
	r.node = httpapi.New(httpapi.Options{Intake: intake.New(echo, intake.Options{}), Store: r.store, Hosts: []string{"node.test"}})
	return echo
}

func orders(count int) []message.Message {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = order(strconv.Itoa(i))
	}
	return messages
}

func TestABatchRetriesOnlyTheMessagesThatNeedIt(t *testing.T) {
	withRig(t, func(r *rig) {
		echo := r.useEcho(map[string]int{"1": 1, "3": 100})
		messages := orders(5)
		messages[2].Topic = "not valid"
		results := r.client.SubmitBatch(r.Context(), messages)

		assert.Equal(r, []int{4, 2, 1, 1}, echo.sizes)
		for i, result := range results {
			assert.Equal(r, messages[i].ID, result.ID)
			assert.Equal(r, i == 2 || i == 3, result.Err != nil, i)
		}
		assert.Equal(r, "busy", r.requestError(results[3].Err).Code)
	})
}

func TestALongBatchIsSplitByCountInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		echo := r.useEcho(nil)
		for i, result := range r.client.SubmitBatch(r.Context(), orders(2001)) {
			require.NoError(r, result.Err)
			require.Equal(r, strconv.Itoa(i), result.ID)
		}
		assert.Equal(r, []int{1000, 1000, 1}, echo.sizes)
		assert.Empty(r, r.client.SubmitBatch(r.Context(), nil))
	})
}

func TestAHeavyBatchIsSplitByBytes(t *testing.T) {
	withRig(t, func(r *rig) {
		echo := r.useEcho(nil)
		heavy := order("")
		heavy.Body = bytes.Repeat([]byte("x"), message.MaxBodyBytes)
		messages := slices.Repeat([]message.Message{heavy}, 9)
		for _, result := range r.client.SubmitBatch(r.Context(), messages) {
			require.NoError(r, result.Err)
		}
		assert.Equal(r, []int{8, 1}, echo.sizes)
		assert.Empty(r, messages[0].ID, "the caller's messages are left alone")
	})
}

func TestAfterAFailedRequestTheRestOfABatchIsNotSent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.useEcho(nil)
		r.inject(pass, problem(http.StatusInternalServerError, "internal"))
		results := r.client.SubmitBatch(r.Context(), orders(2001))
		assert.Len(r, r.requests, 2)
		assert.NoError(r, results[999].Err)
		assert.True(r, r.requestError(results[1999].Err).MaybeApplied)
		assert.False(r, r.requestError(results[2000].Err).MaybeApplied)
		assert.ErrorContains(r, results[2000].Err, "not sent")
	})
}

func TestARetryIsADuplicateHoweverLateItComes(t *testing.T) {
	for name, due := range map[string]func() message.Due{
		"a delay":    func() message.Due { return message.After(5 * time.Second) },
		"an instant": func() message.Due { return message.At(time.Now().Add(5*time.Second + time.Microsecond)) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				single, batched := order("single"), order("batched")
				single.Due = due()
				r.inject(loseAnswer, hang)
				r.submit(single)
				batched.Due = due()
				r.inject(loseAnswer, hang)
				require.NoError(r, r.client.SubmitBatch(r.Context(), []message.Message{batched})[0].Err)
				assert.Equal(r, message.Counts{Scheduled: 2, Due: 2}, r.counts(), "each keeps the time of its first try")
			})
		})
	}
}

func TestARefKeepsACallToItsTopic(t *testing.T) {
	withRig(t, func(r *rig) {
		reminder := order("4711")
		reminder.Topic, reminder.Flag = "remind", -7
		closing := r.submit(order("4711"))
		r.submit(reminder)
		_, err := r.client.Get(r.Context(), message.ByID("4711"))
		require.ErrorIs(r, err, message.ErrAmbiguous)

		r.inject(loseAnswer)
		status, err := r.client.Cancel(r.Context(), reminder.Ref(), message.CancelOptions{})
		require.NoError(r, err)
		assert.Equal(r, "remind", status.Topic)
		assert.Equal(r, reminder.Flag, status.Flag)
		_, err = r.client.CancelIDs(r.Context(), []string{"4711"}, message.BulkOptions{Topic: "remind"})
		require.NoError(r, err)
		status, err = r.client.Get(r.Context(), closing.Ref())
		require.NoError(r, err)
		assert.Equal(r, message.Scheduled, status.State)
	})
}
