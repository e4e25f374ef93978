package redisstore_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// freezer is a hook that makes Redis hang.
type freezer struct {
	frozen atomic.Bool
	calls  atomic.Int64
}

func (f *freezer) hang(ctx context.Context) error {
	if !f.frozen.Load() {
		return nil
	}
	f.calls.Add(1)
	<-ctx.Done()
	return ctx.Err()
}

func (*freezer) DialHook(next redis.DialHook) redis.DialHook { return next }

func (f *freezer) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := f.hang(ctx); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (f *freezer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := f.hang(ctx); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}

func TestOnceRedisHangsCallsFailFastAndThenResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, redis := redistest.Memory(t), &freezer{}
		client.AddHook(redis)
		st, err := whole.Open(t.Context(), client, redisstore.Options{})
		require.NoError(t, err)
		submit := func() (time.Duration, error) {
			start := time.Now()
			err := st.Submit(t.Context(), message.Message{Topic: "orders", Due: message.After(0)})[0].Err
			return time.Since(start), err
		}

		_, err = submit()
		require.NoError(t, err)
		redis.frozen.Store(true)
		for i := range 9 {
			took, err := submit()
			require.ErrorIs(t, err, redisstore.ErrUnavailable)
			require.Equal(t, []time.Duration{5 * time.Second, 250 * time.Millisecond}[min(i, 1)], took)
		}
		require.LessOrEqual(t, redis.calls.Load(), int64(2+st.Shards()), "the first submit, and then shared probes")

		time.Sleep(2 * time.Second) // These probes would never learn of the thaw.
		synctest.Wait()
		redis.frozen.Store(false)
		_, err = submit()
		require.NoError(t, err)
	})
}

// miniredis has no replica, and says so.
func TestNothingCountsThatIsLessDurableThanAsked(t *testing.T) {
	ctx, client := t.Context(), redistest.Memory(t)
	lax, err := whole.Open(ctx, client, redisstore.Options{Shards: 1})
	require.NoError(t, err)
	strict, err := whole.Open(ctx, client, redisstore.Options{Durability: redisstore.Durability{Replicas: 1}})
	require.NoError(t, err)
	m := message.Message{ID: "x", Topic: "orders", Due: message.At(time.Now().Add(-time.Hour))}
	unconfirmed := func(what string, err error) {
		t.Helper()
		require.ErrorIs(t, err, redisstore.ErrUnavailable, what)
		require.ErrorContains(t, err, "0 of 1 replicas", what)
	}

	unconfirmed("ping", strict.Ping(ctx))
	unconfirmed("submit", strict.Submit(ctx, m)[0].Err)
	unconfirmed("duplicate", strict.Submit(ctx, m)[0].Err)
	_, err = strict.Get(ctx, m.Ref())
	require.NoError(t, err, "a read waits for nothing")
	_, _, err = strict.Replace(ctx, m)
	unconfirmed("replace", err)
	_, err = strict.Reschedule(ctx, m.Ref(), m.Due)
	unconfirmed("reschedule", err)
	for _, what := range []string{"cancel", "cancel again"} {
		_, err = strict.Cancel(ctx, m.Ref(), message.CancelOptions{})
		unconfirmed(what, err)
	}
	for _, options := range []message.CancelOptions{{Remember: time.Hour}, {}} {
		_, err = strict.Cancel(ctx, message.ByID("ahead"), options)
		unconfirmed("cancel ahead", err)
	}

	_, err = strict.Resume(ctx, m.Topic)
	unconfirmed("resume", err)

	_, _, err = lax.Replace(ctx, m)
	require.NoError(t, err)
	lease, err := strict.NewNode().Acquire(ctx, 0, time.Hour)
	require.NoError(t, err)
	_, _, err = lease.Claim(ctx, redisstore.ClaimRequest{Topic: m.Topic, MaxMessages: 1})
	unconfirmed("claim", err)

	require.NoError(t, lease.HandOver(ctx))
	require.NoError(t, lease.Release(ctx))
	_, err = lax.Cancel(ctx, m.Ref(), message.CancelOptions{})
	require.NoError(t, err, "a clean stop hands back a claim that never counted")
}

func TestOnlyTwoCallsAtOnceReadEveryTopic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, redis := redistest.Memory(t), &freezer{}
		client.AddHook(redis)
		st, err := whole.Open(t.Context(), client, redisstore.Options{})
		require.NoError(t, err)
		redis.frozen.Store(true)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = st.Stats(ctx) }()
		go func() { _, _ = st.List(ctx, message.Query{}) }()
		synctest.Wait()
		redis.frozen.Store(false)

		_, err = st.Stats(ctx)
		require.ErrorIs(t, err, redisstore.ErrBusy)
		_, err = st.List(ctx, message.Query{Topic: "orders"})
		require.NoError(t, err)
		cancel()
		_, err = st.Stats(t.Context())
		require.NoError(t, err)
	})
}
