package consumerdelay_test

import (
	"compress/zlib"
	"context"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func failures() map[string]handler {
	return map[string]handler{
		"retry later": retryLater,
		"suspend": func(context.Context, ...*message) (consumer.ConsumeResult, error) {
			return consumer.SuspendCurrentQueueAMoment, nil
		},
		"success with an error": func(context.Context, ...*message) (consumer.ConsumeResult, error) {
			return consumer.ConsumeSuccess, errors.New("no database")
		},
		"panic": func(context.Context, ...*message) (consumer.ConsumeResult, error) { panic("no database") },
		"Goexit": func(context.Context, ...*message) (consumer.ConsumeResult, error) {
			runtime.Goexit()
			return consumer.ConsumeSuccess, nil
		},
	}
}

func TestEveryKindOfFailureIsRetriedAloneAndEndsAsADeadLetter(t *testing.T) {
	for name, fail := range failures() {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, 1, func(w *world, mode consumer.Option) {
				w.send(0, 3)
				w.start("A", delayed(time.Second), when("0/1", fail), mode, consumer.WithMaxReconsumeTimes(2))
				w.pass(time.Minute)
				assert.Equal(w, map[string]int{"0/0": 1, "0/1": 3, "0/2": 1}, w.tries())
				assert.Equal(w, []string{"0/1"}, w.deadLetters())
				assert.EqualValues(w, 3, w.saved(0))
				assert.Contains(w, w.log(), "a handler failed")
			})
		})
	}
}

func TestAnInterceptorCannotTurnAFailureIntoSuccessByAccident(t *testing.T) {
	swallow := func(ctx context.Context, request, reply any, next primitive.Invoker) error {
		defer func() { _ = recover() }()
		_ = next(ctx, request, reply)
		return nil
	}
	for name, fail := range failures() {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 2)
				w.start("A", delayed(0), when("0/1", fail), consumer.WithInterceptor(swallow), consumer.WithMaxReconsumeTimes(0))
				assert.Equal(w, []string{"0/1"}, w.deadLetters())
			})
		})
	}
}

func TestARetryIsNotDelayedAgainAndKeepsItsTopic(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		w.start("A", delayed(5*time.Minute), func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
			wishes, _ := primitive.GetConcurrentlyCtx(ctx)
			wishes.DelayLevelWhenNextConsume = 2 // 5 s
			return consumer.ConsumeResult(1 - messages[0].ReconsumeTimes), nil
		})
		w.pass(5*time.Minute + 7*time.Second)
		calls := w.seen()
		require.Len(w, calls, 2)
		assert.GreaterOrEqual(w, calls[1].at.Sub(calls[0].at), 5*time.Second)
		assert.Equal(w, topic, calls[1].Topic)
	})
}

func TestAnOrderlyFailureHoldsUpItsQueueAndTakesNoneOfItsBatchAlong(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 4)
		m := w.start("A", delayed(0), when("0/1", retryLater),
			consumer.WithConsumerOrder(true), consumer.WithConsumeMessageBatchMaxSize(3), consumer.WithMaxReconsumeTimes(2))
		w.pass(2 * time.Second)
		assert.Equal(w, consumerdelay.Failing, m.Status().Cause)
		assert.Contains(w, m.Status().Detail, "offset 1")
		w.pass(time.Minute)
		assert.Equal(w, []string{"0/0", "0/1", "0/2", "0/0", "0/1", "0/1", "0/1", "0/2", "0/3"}, w.bodies())
		assert.Equal(w, []string{"0/1"}, w.deadLetters())
		assert.Equal(w, consumerdelay.OnTime, m.Status().Cause)
	})
}

func TestAFailedMessageThatTheBrokerWillNotTakeBackSurvivesAKill(t *testing.T) {
	inBothModes(t, 1, func(w *world, mode consumer.Option) {
		w.intercept(protocol.RequestSendBack, refusal)
		w.send(0, 10)
		m := w.start("A", delayed(time.Second), when("0/5", retryLater), mode, consumer.WithMaxReconsumeTimes(1))
		w.pass(time.Minute)
		assert.Greater(w, w.tries()["0/5"], 2, "it is retried in the process")
		assert.Equal(w, consumerdelay.Failing, m.Status().Cause)
		m.kill()
		require.EqualValues(w, 5, w.saved(0))

		before := w.tries()["0/5"]
		w.start("B", delayed(time.Second), nil, mode)
		assert.Equal(w, before+1, w.tries()["0/5"])
		assert.Len(w, w.tries(), 10)
	})
}

func TestARetryOfATopicWithNoHandlerIsNoSuccess(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		m := w.start("A", delayed(0), retryLater, consumer.WithMaxReconsumeTimes(1))
		require.NoError(w, m.Subscribe("other", consumer.MessageSelector{}, retryLater))
		require.NoError(w, m.Unsubscribe(topic))
		w.pass(time.Second)
		w.send(0, 1)
		w.pass(time.Minute)
		assert.Equal(w, []string{"0/0"}, w.bodies())
		assert.Equal(w, []string{"0/0"}, w.deadLetters())
	})
}

func TestAMessageThatCannotBeReadIsADeadLetterAloneAndAtOnce(t *testing.T) {
	inBothModes(t, 1, func(w *world, mode consumer.Option) {
		w.send(0, 1)
		w.sendFlagged(0, "no zlib", primitive.FlagCompressed)
		w.send(0, 2)
		w.start("A", delayed(0), nil, mode, consumer.WithConsumeMessageBatchMaxSize(8), consumer.WithMaxReconsumeTimes(math.MaxInt32))
		w.requireEachOnce(3)
		assert.Equal(w, []string{"no zlib"}, w.deadLetters())
	})
}

func TestABatchEndsWhenItsInflatedBodiesAreLarge(t *testing.T) {
	var packed strings.Builder
	writer := zlib.NewWriter(&packed)
	_, err := writer.Write(make([]byte, 1<<20))
	require.NoError(t, errors.Join(err, writer.Close()))
	inBothModes(t, 1, func(w *world, mode consumer.Option) {
		for range 10 {
			w.sendFlagged(0, packed.String(), primitive.FlagCompressed)
		}
		w.start("A", delayed(0), func(_ context.Context, messages ...*message) (consumer.ConsumeResult, error) {
			assert.LessOrEqual(w, len(messages), 4)
			return consumer.ConsumeSuccess, nil
		}, mode, consumer.WithConsumeMessageBatchMaxSize(32))
		assert.Len(w, w.seen(), 10)
	})
}
